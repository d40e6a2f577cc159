// Questions and answers as DOM nodes.
import { diagramNode } from "./diagram.js";
import { byId, copyButton, documentOf, element, nameAmong, placeOf, readable } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { feedbackNodes } from "./feedback.js";
import { say, sayIn, worded, wording } from "./texts.js";

const WORD = /([\p{L}\p{N}]{3,})/gu;

const sourceNames = (sources) => element("span", { title: sources.map(readable).join("\n") }, sources.map((uri) => nameAmong(uri, sources)).join(", "));

const action = (key, onclick, className = "") => element("button", { type: "button", className: `outlined ${className}`, onclick }, say(key));

export function questionNode({ content, mode, sources }) {
  const filter = sources.length > 0 && element("span", { className: "filter" }, `${say("onlyIn")}: `, sourceNames(sources));
  const how = [mode !== "rag" && element("span", {}, say(mode)), filter].filter(Boolean);
  return element("article", { className: "question" }, element("p", {}, content), how.length > 0 && element("footer", {}, ...how));
}

// The node of an answer under way, and what to do on each event. Stop is here, out of reach of a double click on Send.
export function pendingAnswer(stop) {
  const status = sayIn(element("span", { className: "working", role: "status" }), wording("searching"));
  const button = sayIn(action("stop", stop), wording("stop"));
  const [steps, text] = [element("ol", { className: "steps" }), element("div")];
  return {
    node: element("article", { className: "answer pending", ariaBusy: "true" }, element("p", { className: "progress" }, status, button), steps, text),
    stage({ stage, step }) {
      sayIn(status, wording(stage));
      if (!step) return;
      steps.append(sayIn(element("li"), step));
      steps.scrollTop = steps.scrollHeight;
    },
    delta: ({ html }) => text.replaceChildren(markdownNode(html)),
  };
}

// With no `failure`, the answer is being written for another tab.
export function failureNode(failure, question, { retry, edit, dismiss }) {
  const reason = failure
    ? element("p", { className: "notice error", role: "alert" }, worded(failure))
    : element("p", { className: "working" }, say("elsewhere"));
  const buttons = [action("retry", () => retry(question), "asks"), action("edit", () => edit(question)), action("dismiss", () => dismiss(question))];
  return element("article", { className: failure ? "answer failed" : "answer" }, reason, element("p", { className: "choices" }, ...buttons));
}

// The page's only use of innerHTML. The service renders it from Markdown with raw HTML, links and images off.
function markdownNode(html) {
  const node = element("div", { className: "markdown", innerHTML: html });
  for (const block of node.querySelectorAll("pre")) {
    const picture = block.querySelector(".language-mermaid") && diagramNode(block.textContent, byId("messages").clientWidth);
    const frame = element("div", { className: "code-block" }, copyButton(block.textContent, say(picture ? "copyMermaid" : "copy")));
    block.replaceWith(frame);
    frame.prepend(picture || block);
  }
  return node;
}

export function answerNode(message, question, { askEverywhere, noteRating }) {
  const node = element("article", { className: "answer" });
  if (message.erased || message.withheld) {
    node.append(element("p", { className: "notice" }, say(message.erased ? "erased" : "withheld")));
    return node;
  }
  if (message.steps?.length) node.append(stepsNode(message.steps));
  const passages = message.mode === "search" && message.found;
  if (!passages) node.append(markdownNode(message.html));
  for (const marker of node.querySelectorAll("button.cite")) {
    const citation = message.citations.find(({ n }) => String(n) === marker.dataset.n);
    marker.title = `${citation.source} ${placeOf(citation)}`;
    marker.onclick = () => showEvidence(citation, marker);
  }
  if (passages) node.append(citationList("hits", message.citations, question.content));
  else if (message.found) node.append(citationList("cited", message.citations));
  else if (!message.pleasantry) addToRefusal(node, message, question, askEverywhere);
  if (message.contacts?.length) node.append(element("h3", {}, say("contacts")), contactsNode(message.contacts));
  if (!(message.found || message.pleasantry) && message.mode === "rag") node.append(element("p", { className: "choices" }, element("span", { className: "filter" }, say("seeHelp"))));
  // The answer's own text already says so when a part is left out, or the rounds ran out.
  const notices = message.notices.filter(({ code }) => code !== "left_out" && !(code === "ran_out" && message.found));
  node.append(...notices.map((notice) => element("p", { className: "notice" }, worded(notice))));
  if (message.removed.length) node.append(removedNode(message.removed));
  if (message.pleasantry) return node;
  const { buttons, panel } = feedbackNodes(message, noteRating);
  const check = message.checked && element("span", { className: "checked" }, say(message.checked));
  const about = message.found ? [check, message.model && element("span", {}, message.model)] : [];
  node.append(element("footer", {}, message.found && copyButton(message.content), buttons, ...about), panel);
  return node;
}

function stepsNode(steps) {
  const list = element("ol", { className: "steps" }, ...steps.map((step) => element("li", {}, worded(step))));
  return element("details", { className: "trail" }, element("summary", {}, `${say("steps")}: ${steps.length}`), list);
}

function contactsNode(contacts) {
  const uris = contacts.map(({ uri }) => uri);
  const items = contacts.map(({ name, role, uri }) =>
    element("li", { title: readable(uri) }, element("b", {}, name), ` — ${say(role)} ${nameAmong(uri, uris)}`),
  );
  return element("ul", { className: "contacts" }, ...items);
}

function addToRefusal(node, { related, read_as: readAs }, question, askEverywhere) {
  node.classList.add("refusal");
  if (readAs) node.append(element("p", { className: "choices" }, element("span", { className: "filter" }, `${say("readAs")}: ${readAs}`)));
  if (question.sources.length) {
    const filter = element("span", { className: "filter" }, `${say("searchedOnly")} `, sourceNames(question.sources));
    node.append(element("p", { className: "choices" }, filter, action("everywhere", () => askEverywhere(question), "asks")));
  }
  if (!related.length) return;
  // They have no numbers, since no statement cites them.
  const places = related.map((place) => ({ ...place, n: null }));
  node.append(element("h3", {}, say("related")), citationList("hits related", places, question.content, "related"));
}

function citationList(className, citations, query, label = "sources") {
  const items = citations.map((citation) => element("li", {}, citationNode(citation, sourceName(citation, citations), query)));
  return element("ol", { className, ariaLabel: say(label) }, ...items);
}

// Files of one name are told apart by their folders.
function sourceName({ uri, source }, citations) {
  const namesakes = citations.filter((other) => other.source === source).map((other) => documentOf(other.uri));
  return new Set(namesakes).size > 1 ? nameAmong(documentOf(uri), namesakes) : source;
}

function citationNode(citation, name, query) {
  const button = element(
    "button",
    { type: "button", title: readable(citation.uri), onclick: () => showEvidence(citation, button) },
    citation.n && element("span", { className: "cite" }, String(citation.n)),
    element("span", { className: "name" }, name),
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
  const items = removed.map((piece) => element("li", {}, element("del", {}, piece.text), ` — ${worded(piece)}`));
  const summary = element("summary", {}, `${say("removed")}: ${removed.length}`);
  return element("details", { className: "removed" }, summary, element("ul", {}, ...items));
}
