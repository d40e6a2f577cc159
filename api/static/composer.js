// The question box with its mode and sources. Each chat has its own, which a reload keeps.
import { byId, openId } from "./dom.js";
import { chosenSources, onChoice, setChosen } from "./picker.js";
import { say } from "./texts.js";
import { draftOf, saveDraft } from "./unsent.js";

const [composer, question] = ["composer", "question"].map(byId);
const { mode: modes, matching, matchCase } = composer.elements;
const isLiteral = () => modes.value === "search" && matching.value !== "meaning";

// Without a choice made in this tab, a chat goes on as its last question was asked.
export function showDraft(lastQuestion) {
  const { text = "", mode = "rag", sources = [], ...how } = { ...lastQuestion, ...draftOf(openId()) };
  if (question.value !== text) question.value = text;
  modes.value = mode;
  matching.value = how.matching ?? "meaning";
  matchCase.checked = Boolean(how.matchCase);
  setChosen(sources);
  fitBox();
}

// Empties the box. Null when it holds nothing to send.
export function takeQuestion() {
  const content = question.value.trim();
  if (!content) return null;
  const choices = { mode: modes.value, sources: chosenSources() };
  saveDraft(openId(), { text: "", ...choices });
  showDraft();
  return { content, ...choices };
}

export function editQuestion({ content, mode, sources }) {
  saveDraft(openId(), { text: [content, question.value].filter(Boolean).join("\n"), mode, sources, matching: "meaning" });
  showDraft();
  question.focus();
}

// A pattern stays in the box, to be refined.
export function onSend(send, grep) {
  composer.onsubmit = (event) => {
    event.preventDefault();
    if (!isLiteral()) return send();
    const search = { regex: matching.value === "regex", ignore_case: !matchCase.checked, sources: chosenSources() };
    if (question.value.trim()) grep({ pattern: question.value.replace(/^\n+|\n+$/g, ""), ...search });
  };
}

function fitBox() {
  question.placeholder = question.ariaLabel = say(`${(isLiteral() ? matching : modes).value}Prompt`);
  question.style.height = "auto";
  question.style.height = `${question.scrollHeight}px`;
}

composer.oninput = ({ target }) => {
  const how = { mode: modes.value, matching: matching.value, matchCase: matchCase.checked };
  saveDraft(openId(), target === question ? { text: question.value } : how);
  fitBox();
};
question.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
};
onChoice((sources) => saveDraft(openId(), { sources }));
