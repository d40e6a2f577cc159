// The question box with its mode and sources. Each chat has its own, which a reload keeps.
import { byId, openId } from "./dom.js";
import { chosenSources, onChoice, setChosen } from "./picker.js";
import { say } from "./texts.js";
import { draftOf, saveDraft } from "./unsent.js";

const [composer, question] = ["composer", "question"].map(byId);
const modes = composer.elements.mode;

// Without a choice made in this tab, a chat goes on as its last question was asked.
export function showDraft(lastQuestion) {
  const { text = "", mode = "rag", sources = [] } = { ...lastQuestion, ...draftOf(openId()) };
  if (question.value !== text) question.value = text;
  modes.value = mode;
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
  saveDraft(openId(), { text: [content, question.value].filter(Boolean).join("\n"), mode, sources });
  showDraft();
  question.focus();
}

export function onSend(send) {
  composer.onsubmit = (event) => {
    event.preventDefault();
    send();
  };
}

function fitBox() {
  question.placeholder = question.ariaLabel = say(`${modes.value}Prompt`);
  question.style.height = "auto";
  question.style.height = `${question.scrollHeight}px`;
}

composer.oninput = ({ target }) => {
  saveDraft(openId(), target === question ? { text: question.value } : { mode: modes.value });
  fitBox();
};
question.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
};
onChoice((sources) => saveDraft(openId(), { sources }));
