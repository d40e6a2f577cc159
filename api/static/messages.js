// Questions and answers as DOM nodes.
import { copyButton, element, placeOf, readable } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { say } from "./texts.js";

const WORD = /([\p{L}\p{N}]{3,})/gu;

export const questionNode = (text) => element("article", { className: "question" }, text);

export const pendingNode = () =>
  element("article", { className: "answer pending", ariaBusy: "true" }, element("p", { className: "working" }, say("working")));

// The page's only use of innerHTML. The service renders it from Markdown with raw HTML, links and images off.
export function markdownNode(html) {
  const node = element("div", { className: "markdown", innerHTML: html });
  for (const block of node.querySelectorAll("pre")) {
    const frame = element("div", { className: "code-block" }, copyButton(block.textContent));
    block.replaceWith(frame);
    frame.prepend(block);
  }
  return node;
}

export function answerNode(message, question) {
  const node = element("article", { className: "answer" });
  if (message.erased) {
    node.append(element("p", { className: "notice" }, say("erased")));
    return node;
  }
  const passages = message.mode === "search" && message.found;
  if (!passages) node.append(markdownNode(message.html));
  for (const marker of node.querySelectorAll("button.cite")) {
    const citation = message.citations.find(({ n }) => String(n) === marker.dataset.n);
    marker.title = `${citation.source} ${placeOf(citation)}`;
    marker.onclick = () => showEvidence(citation, marker);
  }
  if (message.citations.length) {
    const items = message.citations.map((citation) => element("li", {}, citationNode(citation, passages && question)));
    node.append(element("ol", { className: passages ? "hits" : "cited", ariaLabel: say("sources") }, ...items));
  }
  node.append(...message.warnings.map((warning) => element("p", { className: "notice" }, warning)));
  if (message.removed.length) node.append(removedNode(message.removed));
  if (message.found) node.append(element("footer", {}, copyButton(message.content), message.model));
  return node;
}

function citationNode(citation, query) {
  const button = element(
    "button",
    { type: "button", title: readable(citation.uri), onclick: () => showEvidence(citation, button) },
    element("span", { className: "cite" }, String(citation.n)),
    element("span", { className: "name" }, citation.source),
    element("span", { className: "place" }, placeOf(citation)),
    citation.outdated && element("span", { className: "outdated" }, say("outdated")),
    query && excerptNode(citation.quote, query),
  );
  return button;
}

// A hit from where the query's words are thickest, with those words marked.
function excerptNode(text, query) {
  // The first five letters stand in for a stem, which is close enough for showing.
  const stem = (word) => word.toLowerCase().replaceAll("ё", "е").slice(0, 5);
  const wanted = new Set(query.match(WORD)?.map(stem));
  const matches = (part) => new Set(part.match(WORD)?.map(stem).filter((word) => wanted.has(word))).size;
  const parts = text.replace(/\n\s*\n/g, "\n").split(/(?<=\n|[.!?] )/);
  const counts = parts.map(matches);
  const first = counts.indexOf(Math.max(...counts));
  const pieces = parts.slice(first).join("").split(WORD);
  const nodes = pieces.map((piece, index) => (index % 2 && wanted.has(stem(piece)) ? element("mark", {}, piece) : piece));
  return element("span", { className: "excerpt" }, first > 0 && "… ", ...nodes);
}

function removedNode(removed) {
  const items = removed.map(({ text, reason }) => element("li", {}, element("del", {}, text), ` ${reason}`));
  const summary = element("summary", {}, `${say("removed")}: ${removed.length}`);
  return element("details", { className: "removed" }, summary, element("ul", {}, ...items));
}
