// The side panel: a cited passage among its neighbours, with the supporting lines marked.
import { call } from "./client.js";
import { byId, copyButton, element, placeOf, readable } from "./dom.js";
import { say } from "./texts.js";

const panel = byId("evidence");
let opener = null;

export function closeEvidence() {
  panel.hidden = true;
  opener?.classList.remove("open");
  opener?.focus();
  opener = null;
}

export async function showEvidence(citation, button) {
  opener?.classList.remove("open");
  opener = button;
  button.classList.add("open");
  byId("evidence-title").replaceChildren(
    element("span", { className: "cite" }, String(citation.n)),
    element("span", { className: "name" }, citation.source),
    element("span", { className: "place" }, placeOf(citation)),
  );
  byId("evidence-about").replaceChildren(...aboutNodes(citation));
  byId("evidence-text").replaceChildren();
  panel.hidden = false;
  panel.focus();

  const passage = await call("GET", `chunks/${citation.chunk_id}`).catch((error) => error);
  if (opener !== button) return;
  if (passage instanceof Error) {
    byId("evidence-about").append(element("p", { className: "notice error" }, passage.message));
    byId("evidence-text").append(chunkNode({ text: citation.quote, places: [], kind: "prose" }, citation));
    return;
  }
  if (passage.outdated) byId("evidence-about").append(element("p", { className: "notice" }, say("outdatedAbout")));
  // Neighbouring chunks may overlap or repeat a table's header; a numbered line is shown once.
  const shown = new Set(passage.places.filter(lineNumber));
  byId("evidence-text").append(
    ...passage.before.map((chunk) => chunkNode(chunk, null, shown)),
    chunkNode(passage, citation),
    ...passage.after.map((chunk) => chunkNode(chunk, null, shown)),
  );
  panel.querySelector(".supporting")?.scrollIntoView({ block: "center" });
}

function aboutNodes({ uri, url }) {
  const link = /^https?:\/\//i.test(url ?? "") && { href: url, target: "_blank", rel: "noopener noreferrer" };
  return [
    element("p", { className: "address" }, readable(uri)),
    element("p", { className: "actions" }, link && element("a", link, `${say("original")} ↗`), copyButton(uri, say("copyAddress"))),
  ];
}

const lineNumber = (place) => Number(place?.match(/^L(\d+)$/)?.[1] ?? 0);

function chunkNode(chunk, citation, shown = new Set()) {
  const quoted = citation?.quote.split("\n").map((line) => line.trim()).filter(Boolean) ?? [];
  const rows = chunk.text.split("\n").map((text, index) => {
    const number = lineNumber(chunk.places[index]);
    if (number && shown.has(`L${number}`)) return null;
    const inRange = number && citation?.lines && citation.lines[0] <= number && number <= citation.lines[1];
    // A quote may be one sentence of a long line, and a page of a PDF has no line numbers to go by.
    const piece = (inRange || !citation?.lines) && quoted.findLast((line) => text.includes(line));
    const content = piece ? marked(text, quoted.includes(text.trim()) ? text.trim() : piece) : [text];
    return element(
      "div",
      { className: inRange || piece ? "line supporting" : "line" },
      element("span", { className: "number" }, number ? String(number) : ""),
      element("span", {}, ...content),
    );
  });
  return element("div", { className: `chunk ${chunk.kind} ${citation ? "" : "neighbour"}` }, ...rows);
}

function marked(text, piece) {
  const start = text.indexOf(piece);
  return [text.slice(0, start), element("mark", {}, piece), text.slice(start + piece.length)];
}
