// The forms in which Granite models write tables. Each reader gives rows of cells, which are
// {text, header, align, colSpan, rowSpan}.

function pipeCells(line) {
  const inner = line.trim().replace(/^\|/, "").replace(/(?<!\\)\|$/, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

export function isPipeRule(line = "") {
  return line.includes("|") && pipeCells(line).every((cell) => /^:?-+:?$/.test(cell));
}

export function readPipeTable([head, rule, ...body]) {
  const aligns = pipeCells(rule).map((cell) => {
    if (!cell.endsWith(":")) return "";
    return cell.startsWith(":") ? "center" : "right";
  });
  return [head, ...body].map((line, row) =>
    pipeCells(line).map((text, column) => ({ text, header: row === 0, align: aligns[column] })),
  );
}

export function readCsv(text) {
  const rows = [[]];
  const fields = /(?: *"((?:[^"]|"")*)" *|([^,\n]*))(,|\n|$)/g;
  for (const [, quoted, plain, end] of text.trim().matchAll(fields)) {
    rows.at(-1).push({ text: quoted?.replaceAll('""', '"') ?? plain, header: rows.length === 1 });
    if (!end) break;
    if (end === "\n") rows.push([]);
  }
  return rows;
}

// In OTSL, lcel continues the cell on its left, ucel the one above, and xcel both.
export function readOtsl(text) {
  const grid = [];
  for (const line of text.split("<nl>")) {
    const [, ...parts] = line.split(/<([felux]cel|ched|rhed|srow)>/);
    const row = [];
    for (let i = 0; i < parts.length; i += 2) {
      const tag = parts[i];
      const joined = { lcel: row.at(-1), ucel: grid.at(-1)?.[row.length] }[tag];
      const header = ["ched", "rhed", "srow"].includes(tag);
      const own = { text: parts[i + 1].trim(), header, colSpan: 1, rowSpan: 1 };
      if (joined) joined[tag === "lcel" ? "colSpan" : "rowSpan"]++;
      row.push(joined ?? (tag === "xcel" ? null : own));
    }
    if (row.length) grid.push(row);
  }
  const seen = new Set([null]);
  return grid.map((row) => row.filter((cell) => !seen.has(cell) && seen.add(cell)));
}
