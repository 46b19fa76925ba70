// Draws a model's answer. Every piece of it ends as a text node: tags stay as they were written,
// and links and images are neither made nor fetched.
import { element } from "./elements.js";
import { isPipeRule, readCsv, readOtsl, readPipeTable } from "./tables.js";

const FENCE = /^\s*(`{3,})\s*([^`\s]*)[^`]*$/;
const HEADING = /^(#{1,6}) +(.*)/s;
const RULE = /^ *(-{3,}|\*{3,}) *$/;
const ITEM = /^ ?(?:[-*+]|(\d{1,9})[.)]) +(.*)/s;
const INLINE = /(`[^`\n]+`|\*\*[^*\n]+\*\*|(?<![\w*])\*[^*\s](?:[^*\n]*[^*\s])?\*(?![\w*]))/;

function inline(text) {
  return text.split(INLINE).map((piece, i) => {
    if (i % 2 === 0) return piece;
    if (piece.startsWith("**")) return element("strong", {}, [piece.slice(2, -2)]);
    return element(piece[0] === "`" ? "code" : "em", {}, [piece.slice(1, -1)]);
  });
}

function drawTable(rows, format = (text) => [text]) {
  const drawCell = ({ text, header, align = "", colSpan = 1, rowSpan = 1 }) =>
    element(header ? "th" : "td", { className: align, colSpan, rowSpan }, format(text));
  const drawn = rows.map((row) => element("tr", {}, row.map(drawCell)));
  return element("div", { className: "table" }, [element("table", {}, drawn)]);
}

// The lines from `start` on, for as long as they pass.
function run(lines, start, passes) {
  let end = start;
  while (end < lines.length && passes(lines[end], end)) end++;
  return lines.slice(start, end);
}

// Each kind of block gives its nodes and how many lines it took, or nothing if it is not at `at`.

function fenced(lines, at) {
  const [, ticks, language] = FENCE.exec(lines[at]) ?? [];
  if (!ticks) return;
  const inside = run(lines, at + 1, (line) => !line.trim().startsWith(ticks));
  const text = inside.join("\n");
  const taken = inside.length + 2;
  if (language === "csv") return [[drawTable(readCsv(text))], taken];
  if (language === "markdown" || language === "md") return [blocks(inside), taken];
  return [[element("pre", {}, [text])], taken];
}

function pipeTable(lines, at) {
  if (!lines[at].includes("|") || !isPipeRule(lines[at + 1])) return;
  const rows = run(lines, at, (line) => line.includes("|"));
  return [[drawTable(readPipeTable(rows), inline)], rows.length];
}

function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  if (marks) return [[element(`h${Math.min(marks.length + 1, 4)}`, {}, inline(text))], 1];
}

function rule(lines, at) {
  if (RULE.test(lines[at])) return [[element("hr")], 1];
}

function listItem(lines, at) {
  const [, number, text] = ITEM.exec(lines[at]) ?? [];
  if (text === undefined) return;
  const under = run(lines, at + 1, (line) => /^ {2}/.test(line) && !FENCE.test(line));
  const item = element("li", {}, inline([text, ...under].join("\n")));
  if (number) item.value = Number(number);
  return [[element(number ? "ol" : "ul", {}, [item])], 1 + under.length];
}

function special(lines, at) {
  for (const kind of [fenced, pipeTable, heading, rule, listItem]) {
    const found = kind(lines, at);
    if (found) return found;
  }
}

function paragraph(lines, at) {
  const own = run(lines, at, (line, i) => i === at || (line.trim() && !special(lines, i)));
  return [[element("p", {}, inline(own.join("\n").trim()))], own.length];
}

function blocks(lines) {
  const drawn = [];
  for (let at = 0; at < lines.length; ) {
    const [nodes, taken] = lines[at].trim() ? (special(lines, at) ?? paragraph(lines, at)) : [[], 1];
    for (const node of nodes) {
      const continues = node.matches("ul, ol") && drawn.at(-1)?.tagName === node.tagName;
      if (continues) drawn.at(-1).append(node.firstChild);
      else drawn.push(node);
    }
    at += taken;
  }
  return drawn;
}

// An OTSL table runs from its first cell to its last <nl>, and may still be being written.
const OTSL = /((?:<otsl>(?:<loc_\d+>)*)?<(?:[fe]cel|ched|rhed|srow)>(?:(?!<\/otsl>).)*<nl>(?:<\/otsl>)?)/s;

export function drawAnswer(text) {
  const drawPiece = (piece, i) => (i % 2 ? [drawTable(readOtsl(piece))] : blocks(piece.split(/\r?\n/)));
  const pieces = text.includes("<nl>") ? text.split(OTSL) : [text];
  return element("div", { className: "text" }, pieces.flatMap(drawPiece));
}
