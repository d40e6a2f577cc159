// The side panel: a cited passage among its neighbours, with the supporting lines marked.
import { call } from "./client.js";
import { byId, copyButton, element, placeOf, readable } from "./dom.js";
import { say, worded } from "./texts.js";

const panel = byId("evidence");
let opener = null;

// On a phone the panel covers the chat. It then has an entry in the history, so that Back closes it.
const coversChat = matchMedia("(max-width: 800px)");
const shieldChat = () => (document.querySelector("main").inert = !panel.hidden && coversChat.matches);
coversChat.onchange = shieldChat;
window.onpopstate = hide;
// A reload closes the panel.
if (history.state?.evidence) history.replaceState(null, "");

export function closeEvidence() {
  if (!panel.hidden && history.state?.evidence) history.back();
  hide();
}

function hide() {
  panel.hidden = true;
  shieldChat();
  opener?.classList.remove("open");
  opener?.focus();
  opener = null;
}

export async function showEvidence(citation, button) {
  if (coversChat.matches && !history.state?.evidence) history.pushState({ evidence: true }, "");
  opener?.classList.remove("open");
  opener = button;
  button.classList.add("open");
  byId("evidence-title").replaceChildren(
    citation.n ? element("span", { className: "cite" }, String(citation.n)) : "",
    element("span", { className: "name" }, citation.source),
    element("span", { className: "place" }, placeOf(citation)),
  );
  byId("evidence-about").replaceChildren(...aboutNodes(citation));
  byId("evidence-text").replaceChildren();
  panel.hidden = false;
  shieldChat();
  panel.focus();

  const passage = await call("GET", `chunks/${citation.chunk_id}`).catch((error) => error);
  if (opener !== button) return;
  if (passage instanceof Error) {
    byId("evidence-about").append(element("p", { className: "notice error" }, worded(passage.wording)));
    if (citation.quote) byId("evidence-text").append(quoteNode(citation));
    return;
  }
  // A fact on the map has a line and no quote.
  citation = { quote: passage.text.split("\n")[passage.places.indexOf(`L${citation.lines?.[0]}`)] ?? "", ...citation };
  if (passage.outdated) byId("evidence-about").append(element("p", { className: "notice" }, say("outdatedAbout")));
  // Neighbouring chunks may overlap or repeat a table's header; a numbered line is shown once.
  const shown = new Set(passage.places.filter(lineNumber));
  byId("evidence-text").append(
    ...passage.before.map((chunk) => chunkNode(chunk, null, shown)),
    // A chunk that an ingest deleted mid-answer holds only what the first answer to cite it quoted.
    passage.text.includes(citation.quote) ? chunkNode(passage, citation) : quoteNode(citation),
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

const quoteNode = (citation) => chunkNode({ text: citation.quote, places: [], kind: "prose" }, citation);

const lineNumber = (place) => Number(place?.match(/^L(\d+)$/)?.[1] ?? 0);

// Where the quote begins in its chunk. The same words may also stand on an earlier line.
function quoteStart({ text, places }, { quote, lines }) {
  const line = Math.max(places.indexOf(`L${lines?.[0]}`), 0);
  const start = text.indexOf(quote, text.split("\n", line).join("\n").length);
  return start < 0 ? text.indexOf(quote) : start;
}

function chunkNode(chunk, citation, shown = new Set()) {
  const start = citation ? quoteStart(chunk, citation) : -1;
  const end = start < 0 ? -1 : start + citation.quote.length;
  const isWhole = end - start === chunk.text.length;
  let next = 0;
  const rows = chunk.text.split("\n").map((text, index) => {
    const [from, to] = [Math.max(start - next, 0), end - next];
    next += text.length + 1;
    const number = lineNumber(chunk.places[index]);
    if (number && shown.has(`L${number}`)) return null;
    const supporting = to > 0 && from < Math.max(text.length, 1);
    const mark = supporting && !isWhole && element("mark", {}, text.slice(from, to));
    return element(
      "div",
      { className: supporting ? "line supporting" : "line" },
      element("span", { className: "number" }, number ? String(number) : ""),
      element("span", {}, ...(mark ? [text.slice(0, from), mark, text.slice(to)] : [text])),
    );
  });
  return element("div", { className: `chunk ${chunk.kind} ${citation ? "" : "neighbour"}` }, ...rows);
}
