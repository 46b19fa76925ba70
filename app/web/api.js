// Calls to the server that the page came from.
let key = "";

export function useKey(value) {
  key = value;
}

async function call(path, body, signal) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, signal, ...options }).catch((error) => {
    throw signal?.aborted ? error : new Error("the server does not answer");
  });
  if (response.ok) return response;
  const said = await response.json().catch(() => null);
  const message = said?.error?.message ?? `the server answered with status ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function listModels() {
  return (await (await call("v1/models")).json()).data;
}

export async function planImage(model, image) {
  return (await call("tiles", { model, image })).json();
}

// Yields each record of the answer's stream.
export async function* streamChat(model, messages, signal) {
  const extras = { stream_options: { include_usage: true }, return_progress: true };
  const body = { model, messages, stream: true, ...extras };
  const response = await call("v1/chat/completions", body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("the connection was lost");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const record = JSON.parse(line.slice("data: ".length));
      if (record.error) throw new Error(record.error.message);
      yield record;
    }
  }
}
