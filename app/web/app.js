// The conversation: attaching images, asking, and showing each answer as it comes.
import { listModels, planImage, streamChat, useKey } from "./api.js";
import { counted, element } from "./elements.js";
import { drawAnswer } from "./markdown.js";
import { describeGrid, drawGrid } from "./tiles.js";

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((e) => [e.id, e]));
const MAX_IMAGE_BYTES = 47 * 2 ** 20; // as base64, it fills a request

let models = [];
let messages = [];
let attached = []; // {url, figure}, for the next question
let attaching = Promise.resolve();
let underWay = null; // the AbortController of the answer being written

const chosen = () => models[page.model.selectedIndex];
const readsImages = () => chosen()?.capabilities.includes("vision") ?? false;

function refresh() {
  page.ask.hidden = underWay !== null;
  page.stop.hidden = underWay === null;
  page.ask.disabled = !chosen();
  page.attach.hidden = !readsImages();
  page.model.hidden = !chosen();
  page.welcome.hidden = !chosen() || page.turns.hasChildNodes();
  page.welcome.textContent = readsImages()
    ? "Drop or paste an image anywhere, and ask about it."
    : "Ask anything. This model reads only text.";
  page.attachments.replaceChildren(...attached.map((image) => image.figure));
}

async function connect() {
  try {
    models = await listModels();
    page.model.replaceChildren(...models.map(({ id }) => element("option", {}, [id])));
    page.unlock.hidden = true;
    page.notice.textContent = "";
  } catch (error) {
    page.unlock.hidden = error.status !== 401;
    if (page.unlock.hidden || page.key.value) page.notice.textContent = error.message;
  }
  refresh();
}

function readAsUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function attach(file) {
  if (!readsImages()) throw new Error("this model reads only text");
  if (file.size > MAX_IMAGE_BYTES) throw new Error("an image must be under 47 MiB");
  const image = { url: await readAsUrl(file) };
  const plan = await planImage(chosen().id, image.url);
  const bitmap = await createImageBitmap(file).catch(() => null);
  const remove = element("button", { type: "button" }, ["Remove"]);
  remove.onclick = () => {
    attached = attached.filter((other) => other !== image);
    refresh();
  };
  const lines = [file.name, ...describeGrid(plan)].map((line) => element("span", {}, [line]));
  const caption = element("figcaption", {}, [...lines, remove]);
  image.figure = element("figure", {}, [drawGrid(bitmap, plan), caption]);
  bitmap?.close();
  attached.push(image);
  refresh();
}

// One after another, so that they keep their order.
function attachAll(files) {
  page.notice.textContent = "";
  for (const file of files) {
    const tell = (error) => (page.notice.textContent = `${file.name}: ${error.message}`);
    attaching = attaching.then(() => attach(file)).catch(tell);
  }
  page.question.focus();
}

function describeProgress({ tiles_done: done, tiles, processed, total }) {
  const share = `${Math.floor((100 * processed) / total)}% of ${counted(total, "token")}`;
  return tiles ? `Reading: ${done} of ${counted(tiles, "tile")}, ${share}` : `Reading: ${share}`;
}

function describeTimings({ usage, timings }) {
  const cached = usage.prompt_tokens_details.cached_tokens;
  return [
    counted(usage.prompt_tokens, "prompt token") + (cached ? ` (${cached} cached)` : ""),
    timings.vision_s && `vision ${timings.vision_s.toFixed(2)} s`,
    `first token ${timings.first_token_s.toFixed(2)} s`,
    `${counted(usage.completion_tokens, "token")} at ${timings.decode_tps.toFixed(1)}/s`,
  ].filter(Boolean).join(" · ");
}

function copy(text, button) {
  // The clipboard's own interface is missing on a plain http address other than loopback.
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  button.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
  document.removeEventListener("copy", supply);
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

class Answer {
  text = "";
  thinking = "";
  status = "Waiting";
  began = performance.now();
  body = element("div");
  thoughts = element("p");
  details = element("details", { hidden: true }, [element("summary", {}, ["Thinking"]), this.thoughts]);
  figures = element("span", { className: "timings" });
  copier = element("button", { type: "button", onclick: () => copy(this.text, this.copier) }, ["Copy"]);
  footer = element("footer", {}, [this.figures, this.copier]);
  node = element("div", { className: "answer" }, [this.details, this.body, this.footer]);

  take(record) {
    const { delta, finish_reason: reason } = record.choices[0] ?? {};
    this.text += delta?.content ?? "";
    this.thinking += delta?.reasoning_content ?? "";
    if (record.prompt_progress) this.status = describeProgress(record.prompt_progress);
    if (delta) {
      this.firstToken ??= ((performance.now() - this.began) / 1000).toFixed(2);
      this.status = `Writing · first token ${this.firstToken} s`;
    }
    if (record.usage) this.status = describeTimings(record);
    if (reason === "length") this.complain("The answer was cut at the limit on its tokens.");
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  complain(message) {
    this.footer.before(element("p", { className: "problem", role: "alert" }, [message]));
  }

  draw() {
    this.frame = null;
    const { scrollHeight, scrollTop, clientHeight } = page.scroller;
    const follows = scrollHeight - scrollTop - clientHeight < 60;
    this.details.hidden = !this.thinking;
    this.thoughts.textContent = this.thinking;
    this.body.replaceChildren(drawAnswer(this.text));
    this.figures.textContent = this.status;
    this.copier.hidden = !this.text;
    if (follows) page.scroller.scrollTop = page.scroller.scrollHeight;
  }
}

// Returns the error that ended the answer, if one did.
async function receive(answer, history) {
  const { signal } = underWay;
  try {
    for await (const record of streamChat(chosen().id, history, signal)) answer.take(record);
  } catch (error) {
    const seconds = ((performance.now() - answer.began) / 1000).toFixed(1);
    answer.status = `${signal.aborted ? "Stopped" : "Failed"} after ${seconds} s`;
    return signal.aborted ? new Error("") : error;
  }
}

async function ask() {
  await attaching;
  const text = page.question.value;
  const images = attached;
  if (underWay || !chosen() || (!text.trim() && !images.length)) return;
  const parts = images.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  const question = { role: "user", content: [...parts, { type: "text", text }] };
  const pictures = element("div", { className: "pictures" }, images.map((image) => image.figure));
  const answer = new Answer();
  const asked = element("div", { className: "question" }, [pictures, element("p", {}, [text])]);
  const turn = element("article", {}, [asked, answer.node]);
  page.turns.append(turn);
  attached = [];
  page.question.value = page.notice.textContent = "";
  underWay = new AbortController();
  refresh();
  answer.draw();
  page.scroller.scrollTop = page.scroller.scrollHeight;

  const error = await receive(answer, [...messages, question]);
  underWay = null;
  if (turn.isConnected && error && !answer.text) {
    // Nothing came of it, so the question goes back to where it can be changed.
    turn.remove();
    attached = [...images, ...attached];
    page.question.value ||= text;
    page.notice.textContent = error.message;
  } else if (turn.isConnected) {
    if (error?.message) answer.complain(error.message);
    messages.push(question, { role: "assistant", content: answer.text });
  }
  answer.draw();
  refresh();
}

function startAgain() {
  underWay?.abort();
  messages = [];
  attached = [];
  page.turns.replaceChildren();
  page.notice.textContent = "";
  refresh();
}

function on(target, type, act) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    act(event);
  });
}

on(page.composer, "submit", ask);
on(page.stop, "click", () => underWay?.abort());
on(page.clear, "click", startAgain);
on(page.model, "change", startAgain);
on(page.attach, "click", () => page.files.click());
on(page.files, "change", () => {
  attachAll([...page.files.files]);
  page.files.value = "";
});
on(page.unlock, "submit", () => {
  useKey(page.key.value.trim());
  connect();
});
on(document, "dragover", () => document.body.classList.add("dropping"));
on(document, "dragleave", () => document.body.classList.remove("dropping"));
on(document, "drop", (event) => {
  document.body.classList.remove("dropping");
  attachAll(event.dataTransfer.files);
});
document.addEventListener("paste", (event) => {
  // Office programs put a picture of copied text beside the text.
  const { files, types } = event.clipboardData;
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attachAll(files);
});
page.question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  ask();
});
connect();
