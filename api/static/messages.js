// Questions and answers as DOM nodes.
import { copyButton, element, placeOf, readable } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { say } from "./texts.js";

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

export function answerNode(message) {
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
    const items = message.citations.map((citation) => element("li", {}, citationNode(citation, passages)));
    node.append(element("ol", { className: passages ? "hits" : "cited", ariaLabel: say("sources") }, ...items));
  }
  node.append(...message.warnings.map((warning) => element("p", { className: "notice" }, warning)));
  if (message.removed.length) node.append(removedNode(message.removed));
  if (message.found) node.append(element("footer", {}, copyButton(message.content), message.model));
  return node;
}

function citationNode(citation, withText) {
  const button = element(
    "button",
    { type: "button", title: readable(citation.uri), onclick: () => showEvidence(citation, button) },
    element("span", { className: "cite" }, String(citation.n)),
    element("span", { className: "name" }, citation.source),
    element("span", { className: "place" }, placeOf(citation)),
    citation.outdated && element("span", { className: "outdated" }, say("outdated")),
    withText && element("span", { className: "excerpt" }, citation.quote.replace(/\n\s*\n/g, "\n")),
  );
  return button;
}

function removedNode(removed) {
  const items = removed.map(({ text, reason }) => element("li", {}, element("del", {}, text), ` ${reason}`));
  const summary = element("summary", {}, `${say("removed")}: ${removed.length}`);
  return element("details", { className: "removed" }, summary, element("ul", {}, ...items));
}
