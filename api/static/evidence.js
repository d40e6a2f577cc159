// The side panel: a stored file with the cited lines marked, its source's tree, and a symbol's definitions and uses.
import { call } from "./client.js";
import { byId, copyButton, documentOf, element, iconButton, isViewOpen, lastPart, placeOf, readable } from "./dom.js";
import { forgetTree, showInTree, sourceOf } from "./file-tree.js";
import { chunkNode } from "./lines.js";
import { addMatches } from "./matches.js";
import { say, worded } from "./texts.js";

// A longer file comes in parts of this many chunks.
const PART = 60;
const [panel, text, tree, uses] = ["evidence", "evidence-text", "evidence-tree", "evidence-uses"].map(byId);
let opener = null;
// The places that have been opened since the panel was. The last is on the screen.
let trail = [];

// On a phone the panel covers the chat. It then has an entry in the history, so that Back closes it.
const coversChat = matchMedia("(max-width: 800px)");
const hasRoomForTree = matchMedia("(min-width: 1400px)");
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
  trail = [];
  text.replaceChildren();
  forgetTree(tree);
  shieldChat();
  opener?.classList.remove("open");
  opener?.focus();
  opener = null;
}

export function showEvidence(citation, button) {
  if (coversChat.matches && !history.state?.evidence) history.pushState({ evidence: true }, "");
  opener?.classList.remove("open");
  opener = button;
  button.classList.add("open");
  if (panel.hidden) setTree(hasRoomForTree.matches && !isViewOpen() && localStorage.getItem("istok.tree") !== "false");
  panel.hidden = false;
  uses.hidden = true;
  shieldChat();
  panel.focus();
  trail = [];
  return visit(citation);
}

function setTree(isOpen) {
  tree.hidden = !isOpen;
  byId("evidence-files").ariaPressed = String(isOpen);
}

// The file matters more than its tree, so a tree that fails is not reported.
const followInTree = () => tree.hidden || showInTree(tree, documentOf(trail.at(-1).uri), openFile).catch(() => forgetTree(tree));

function openFile(uri) {
  if (coversChat.matches) setTree(false);
  return visit({ uri, source: lastPart(uri) });
}

byId("evidence-files").onclick = () => {
  setTree(tree.hidden);
  localStorage.setItem("istok.tree", !tree.hidden);
  followInTree();
};
byId("evidence-back").onclick = () => visit(trail.splice(-2)[0]);

// A place is a citation, or only a file's `uri` and `source`.
async function visit(cited) {
  const place = { ...cited };
  const isShown = () => trail.at(-1) === place;
  const notice = (className, words) => byId("evidence-about").append(element("p", { className }, words));
  trail.push(place);
  byId("evidence-back").hidden = trail.length < 2;
  byId("evidence-title").replaceChildren(
    place.n ? element("span", { className: "cite" }, String(place.n)) : "",
    element("span", { className: "name" }, place.source),
    element("span", { className: "place" }, placeOf(place)),
  );
  byId("evidence-about").replaceChildren(...aboutNodes(place));
  text.replaceChildren();
  followInTree();
  try {
    const passage = place.chunk_id && (await call("GET", `chunks/${place.chunk_id}?neighbours=0`));
    const offset = passage ? Math.max(Math.min(passage.position - PART / 2, passage.document_chunks - PART), 0) : 0;
    const file = !passage?.outdated && (await readPart(passage?.uri ?? place.uri, offset, PART));
    if (!isShown()) return;
    // A fact on the map has a line and no quote.
    place.quote ??= passage?.text.split("\n")[passage.places.indexOf(`L${place.lines?.[0]}`)] ?? "";
    if (file && (!passage || file.chunks.some(({ chunk_id }) => chunk_id === place.chunk_id))) {
      byId("evidence-about").replaceChildren(...aboutNodes({ ...place, url: place.url ?? file.url }));
      drawFile(file, offset, place);
    } else {
      notice("notice", say("outdatedAbout"));
      // A chunk that an ingest deleted mid-answer holds only what the first answer to cite it quoted.
      text.append(passage.text.includes(place.quote) ? chunkNode(passage, place) : quoteNode(place));
    }
  } catch (error) {
    if (!error.wording) throw error;
    if (!isShown()) return;
    notice("notice error", worded(error.wording));
    if (place.quote) text.append(quoteNode(place));
  }
  text.querySelector(".supporting")?.scrollIntoView({ block: "center" });
}

const readPart = (uri, offset, limit) => call("GET", `files?${new URLSearchParams({ uri: documentOf(uri), offset, limit })}`);

function drawFile(file, offset, place) {
  const nodesOf = ({ chunks }, before) =>
    chunks.map((chunk, at) => chunkNode(chunk, chunk.chunk_id === place.chunk_id && place, chunks[at - 1] ?? before));
  let [start, end, last] = [offset, offset + file.chunks.length, file.chunks.at(-1)];
  const earlier = partButton("earlierLines", start > 0, async () => {
    const from = Math.max(start - PART, 0);
    const part = await readPart(file.uri, from, start - from);
    const below = text.scrollHeight - text.scrollTop;
    earlier.after(...nodesOf(part));
    earlier.hidden = (start = from) === 0;
    if (earlier.isConnected) text.scrollTop = text.scrollHeight - below;
  });
  const later = partButton("laterLines", end < file.total, async () => {
    const part = await readPart(file.uri, end, PART);
    later.before(...nodesOf(part, last));
    last = part.chunks.at(-1);
    later.hidden = (end += PART) >= part.total;
  });
  text.append(earlier, ...nodesOf(file), later);
}

function partButton(key, isNeeded, load) {
  const button = element("button", { type: "button", className: "outlined more", hidden: !isNeeded }, say(key));
  button.onclick = () => {
    button.disabled = true;
    return load().finally(() => (button.disabled = false));
  };
  return button;
}

function aboutNodes({ uri, url }) {
  const link = /^https?:\/\//i.test(url ?? "") && { href: url, target: "_blank", rel: "noopener noreferrer" };
  return [
    element("p", { className: "address" }, readable(uri)),
    element("p", { className: "actions" }, link && element("a", link, `${say("original")} ↗`), copyButton(uri, say("copyAddress"))),
  ];
}

const quoteNode = (citation) => chunkNode({ text: citation.quote, places: [], kind: "prose" }, citation);

text.onclick = ({ target }) => {
  // A decorator's or a variable's sign and a module's path are no part of the name.
  const name = target.closest(".is-word, .is-defined")?.textContent.match(/[\p{L}\p{N}_-]+(?=[^\p{L}\p{N}]*$)/u)?.[0];
  if (!name || !getSelection().isCollapsed) return;
  showSymbol(name);
  // The list has taken the bottom of the panel.
  target.scrollIntoView({ block: "nearest" });
};

async function showSymbol(name, isEverywhere = false) {
  const body = element("div", { className: "scroll" }, element("p", { className: "working", role: "status" }, say("searching")));
  const widen = element("button", { type: "button", hidden: true, onclick: () => showSymbol(name, true) }, say("everywhere"));
  const close = iconButton("close", say("closeSymbol"), () => (uses.hidden = true));
  uses.replaceChildren(element("header", {}, element("h3", { className: "name" }, name), widen, close), body);
  uses.hidden = false;
  const section = (key, lines, more) => [
    element("h3", {}, `${say(key)}: ${lines.length}${more ? "+" : ""}`),
    addMatches(element("ul", { className: "matches" }), lines, visit),
  ];
  try {
    const source = isEverywhere ? "" : ((await sourceOf(documentOf(trail.at(-1).uri)))?.uri ?? "");
    const found = await call("GET", `symbols?${new URLSearchParams({ name, source })}`);
    widen.hidden = !source;
    body.replaceChildren(...section("definitions", found.definitions), ...section("uses", found.uses.lines, found.uses.more));
  } catch (error) {
    body.replaceChildren(element("p", { className: "notice error" }, worded(error.wording)));
  }
}
