// Helpful or not, with a comment, under an answer.
import { call } from "./client.js";
import { element, iconButton } from "./dom.js";
import { say, worded } from "./texts.js";

const MAX_COMMENT_CHARS = 2000;

// `buttons` go in the answer's footer and `panel` below it. `noteRating` is told of each saved rating.
export function feedbackNodes(message, noteRating) {
  let rating = message.feedback;
  const buttons = [true, false].map((helpful) =>
    iconButton(helpful ? "up" : "down", say(helpful ? "helpful" : "unhelpful"), () => choose(helpful)),
  );
  const box = element("textarea", { rows: 2, maxLength: MAX_COMMENT_CHARS, ariaLabel: say("comment") });
  const close = element("button", { type: "button", onclick: () => show(false) }, say("close"));
  const submit = element("button", { className: "primary" }, say("saveComment"));
  const seen = element("span", {}, say("commentSeen"));
  const form = element("form", { hidden: true }, box, element("p", { className: "choices" }, submit, close, seen));
  const comment = element("button", { type: "button", className: "comment", title: say("edit"), onclick: () => show(true) });
  const problem = element("p", { className: "notice error", role: "alert", hidden: true });
  // One request at a time, so that the last click is what the service keeps.
  let saving = Promise.resolve();

  function show(editing) {
    const { helpful, comment: text } = rating ?? {};
    buttons[0].ariaPressed = helpful === true;
    buttons[1].ariaPressed = helpful === false;
    box.placeholder = say(helpful ? "comment" : "whatWasWrong");
    seen.hidden = helpful && message.found;
    if (form.hidden) box.value = text ?? "";
    form.hidden = !editing;
    comment.textContent = text;
    comment.hidden = editing || !text;
    if (!editing) return;
    form.scrollIntoView({ block: "nearest" });
    if (matchMedia("(hover: hover)").matches) box.focus();
  }

  function save(changes, editing) {
    saving = saving.then(async () => {
      try {
        rating = await call("POST", `chat/messages/${message.id}/feedback`, { ...rating, ...changes });
        noteRating(message.id, rating);
        problem.hidden = true;
        show(editing);
      } catch (error) {
        Object.assign(problem, { textContent: worded(error.wording), hidden: false });
      }
    });
  }

  const choose = (helpful) => save({ helpful }, true);
  form.onsubmit = (event) => {
    event.preventDefault();
    save({ comment: box.value }, false);
  };
  show(false);
  return { buttons: element("span", { className: "rating" }, ...buttons), panel: element("div", { className: "feedback" }, comment, form, problem) };
}
