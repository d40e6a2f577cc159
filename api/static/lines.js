// Stored text as numbered lines, with its colours and with the cited words marked.
import { element, placeOf } from "./dom.js";

const MOST_BLANK = 4;

export const lineNumber = (place) => Number(place?.match(/^L(\d+)$/)?.[1] ?? 0);

// Where the quote begins in its chunk. The same words may also stand on an earlier line.
function quoteStart({ text, places }, { quote, lines }) {
  const line = Math.max(places.indexOf(`L${lines?.[0]}`), 0);
  const start = text.indexOf(quote, text.split("\n", line).join("\n").length);
  return start < 0 ? text.indexOf(quote) : start;
}

// A line's runs of colour, with the characters from `from` to `to` marked.
function runNodes(runs, from, to) {
  let next = 0;
  return runs.flatMap(([colour, text]) => {
    const [start, end] = [from, to].map((edge) => Math.min(Math.max(edge - next, 0), text.length));
    next += text.length;
    const pieces = start < end ? [text.slice(0, start), element("mark", {}, text.slice(start, end)), text.slice(end)] : [text];
    return colour ? [element("span", { className: `is-${colour}` }, ...pieces)] : pieces;
  });
}

const lineNode = (number, className, ...nodes) =>
  element("div", { className }, element("span", { className: "number" }, number ? String(number) : ""), element("span", {}, ...nodes));

// `citation` is given for the cited chunk alone, and `before` is the chunk above.
export function chunkNode(chunk, citation, before) {
  const start = citation ? quoteStart(chunk, citation) : -1;
  const end = start < 0 ? -1 : start + citation.quote.length;
  const isWhole = end - start === chunk.text.length;
  let next = 0;
  const rows = chunk.text.split("\n").map((text, index) => {
    const [from, to] = [Math.max(start - next, 0), end - next];
    next += text.length + 1;
    const supporting = to > 0 && from < Math.max(text.length, 1);
    // A table's header is repeated in each of its chunks.
    if (before && index < chunk.header_lines && !citation) return null;
    const runs = chunk.colours?.[index] ?? [["", text]];
    const isAll = isWhole || (chunk.kind === "code" && !text.slice(0, from).trim() && to >= text.length);
    return lineNode(lineNumber(chunk.places[index]), supporting ? "line supporting" : "line", ...runNodes(runs, from, isAll ? 0 : to));
  });
  return element("div", { className: `chunk ${chunk.kind}` }, ...between(before, chunk), ...rows);
}

// What stands between two chunks: the blank lines, which are not stored, or the name of a new page or section.
function between(before, chunk) {
  const [last, first] = [before?.places.at(-1), chunk.places[chunk.header_lines ?? 0]];
  const count = lineNumber(last) && lineNumber(first) - lineNumber(last) - 1;
  if (count > MOST_BLANK) return [lineNode(0, "line left-out", "⋯")];
  if (count > 0) return Array.from({ length: count }, (_, at) => lineNode(lineNumber(last) + at + 1, "line"));
  const isNew = /^(page|slide|section)=/.test(first) && first !== last;
  return isNew ? [element("div", { className: "part" }, placeOf({ uri: `#${first}` }))] : [];
}
