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

// The characters from `from` to `to` of a line's runs of colour.
function runNodes(runs, from, to = Infinity) {
  let next = 0;
  return runs.map(([colour, text]) => {
    const piece = text.slice(Math.max(from - next, 0), Math.max(to - next, 0));
    next += text.length;
    return colour && piece ? element("span", { className: `is-${colour}` }, piece) : piece;
  });
}

const lineNode = (number, className, ...nodes) =>
  element("div", { className }, element("span", { className: "number" }, number ? String(number) : ""), element("span", {}, ...nodes));

// `citation` is given for the cited chunk alone, and `before` is the chunk above.
export function chunkNode(chunk, citation, before) {
  const start = citation ? quoteStart(chunk, citation) : -1;
  const end = start < 0 ? -1 : start + citation.quote.length;
  // The shading of the lines is enough for a whole chunk or a block of code.
  const isBlock = end - start === chunk.text.length || (chunk.kind === "code" && citation?.quote?.includes("\n"));
  let next = 0;
  const rows = chunk.text.split("\n").map((text, index) => {
    const [from, to] = [Math.max(start - next, 0), end - next];
    next += text.length + 1;
    const supporting = to > 0 && from < Math.max(text.length, 1);
    // A table's header is repeated in each of its chunks.
    if (before && index < chunk.header_lines && !citation) return null;
    const runs = chunk.colours?.[index] ?? [["", text]];
    const mark = supporting && !isBlock && element("mark", {}, ...runNodes(runs, from, to));
    const nodes = mark ? [...runNodes(runs, 0, from), mark, ...runNodes(runs, to)] : runNodes(runs, 0);
    return lineNode(lineNumber(chunk.places[index]), supporting ? "line supporting" : "line", ...nodes);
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
