// Helpful or not, with a comment, under an answer.
import { call } from "./client.js";
import { element, iconButton } from "./dom.js";
import { say, worded } from "./texts.js";
import { draftOf, dropDraft, saveDraft } from "./unsent.js";

const MAX_COMMENT_CHARS = 2000;

// `buttons` go in the answer's footer and `panel` below it. `noteRating` is told of each saved rating.
export function feedbackNodes(message, noteRating) {
  let rating = message.feedback;
  // A comment that is being typed outlives these nodes, which a change of language replaces.
  const draft = `comment on ${message.id}`;
  const address = `chat/messages/${message.id}/feedback`;
  const buttons = [true, false].map((helpful) =>
    iconButton(helpful ? "up" : "down", say(helpful ? "helpful" : "unhelpful"), () => choose(helpful)),
  );
  const box = element("textarea", { rows: 2, maxLength: MAX_COMMENT_CHARS, ariaLabel: say("comment") });
  box.oninput = () => saveDraft(draft, { text: box.value });
  const close = element("button", { type: "button", onclick: () => show(false) }, say("close"));
  const withdraw = element("button", { type: "button", onclick: () => save(null, false) }, say("withdrawRating"));
  const submit = element("button", { className: "primary" }, say("saveComment"));
  const seen = element("span", {}, say("commentSeen"));
  const form = element("form", { hidden: true }, box, element("p", { className: "choices" }, submit, close, withdraw, seen));
  const comment = element("button", { type: "button", className: "comment", title: say("edit"), onclick: () => show(true) });
  const problem = element("p", { className: "notice error", role: "alert", hidden: true });
  // One request at a time, so that the last click is what the service keeps.
  let saving = Promise.resolve();

  function show(editing, focus = editing) {
    const { helpful, comment: text } = rating ?? {};
    buttons[0].ariaPressed = helpful === true;
    buttons[1].ariaPressed = helpful === false;
    box.placeholder = say(helpful ? "comment" : "whatWasWrong");
    seen.hidden = helpful && message.found;
    if (form.hidden) box.value = draftOf(draft).text ?? text ?? "";
    form.hidden = !editing;
    comment.textContent = text;
    comment.hidden = editing || !text;
    if (!focus) return;
    form.scrollIntoView({ block: "nearest" });
    if (matchMedia("(hover: hover)").matches) box.focus();
  }

  function save(changes, editing) {
    saving = saving.then(async () => {
      try {
        // Another tab may have saved a comment that this one has not seen.
        rating = await (changes ? call("POST", address, { keep_comment: !("comment" in changes), helpful: rating?.helpful, ...changes }) : call("DELETE", address));
        if (!editing) dropDraft(draft);
        else if (!("text" in draftOf(draft))) box.value = rating.comment ?? "";
        noteRating(message.id, rating);
        problem.hidden = true;
        show(editing);
      } catch (error) {
        Object.assign(problem, { textContent: worded(error.wording), hidden: false });
      }
    });
  }

  // A second press takes a rating back, unless a comment would go with it.
  const choose = (helpful) => (rating?.helpful === helpful && !rating.comment && !box.value ? save(null, false) : save({ helpful }, true));
  form.onsubmit = (event) => {
    event.preventDefault();
    save({ comment: box.value }, false);
  };
  show(Boolean(rating) && "text" in draftOf(draft), false);
  return { buttons: element("span", { className: "rating" }, ...buttons), panel: element("div", { className: "feedback" }, comment, form, problem) };
}
