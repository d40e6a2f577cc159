// Lines that match a text, a pattern or a symbol, under the names of their files.
import { documentOf, element, lastPart, placeOf, readable } from "./dom.js";
import { lineNumber } from "./lines.js";

const LEAD_CHARS = 40;

// Adds to `list`, going on with its last file. `open` gets a citation and the button that was pressed.
export function addMatches(list, lines, open) {
  for (const line of lines) {
    const uri = documentOf(line.uri);
    if (list.lastChild?.dataset.uri !== uri) {
      list.append(element("li", {}, element("h4", { title: readable(uri) }, line.path)));
      list.lastChild.dataset.uri = uri;
    }
    list.lastChild.append(matchNode(line, open));
  }
  return list;
}

function matchNode({ uri, text, match, chunk_id }, open) {
  const number = lineNumber(uri.split("#")[1]);
  const citation = { uri, chunk_id, source: lastPart(documentOf(uri)), lines: number ? [number, number] : null, quote: text };
  // A symbol's name may also begin a longer word on its line.
  const asWord = text.search(new RegExp(`(?<![\\p{L}\\p{N}_])${match.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}(?![\\p{L}\\p{N}_])`, "u"));
  const at = Math.max(asWord, text.indexOf(match), 0);
  const lead = text.slice(0, at).trimStart();
  const pieces = match && text.includes(match) ? [element("mark", {}, match), text.slice(at + match.length)] : [text];
  const button = element(
    "button",
    { type: "button", onclick: () => open(citation, button) },
    element("span", { className: "place" }, number ? String(number) : placeOf(citation)),
    element("code", {}, lead.length > LEAD_CHARS ? `…${lead.slice(-LEAD_CHARS)}` : lead, ...pieces),
  );
  return button;
}
