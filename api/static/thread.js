// A chat's turns on the screen: its answered questions, with those that got no answer in their places.
import { byId } from "./dom.js";
import { answerNode, failureNode, questionNode } from "./messages.js";
import { currentLanguage, wording } from "./texts.js";
import { attemptsIn } from "./unsent.js";

let drawn = new Map();

// Each turn has a `question` and either its `answer`, or this tab's `attempt`, or the service's `stored` record.
export function turnsOf({ id, messages, unanswered }) {
  const turns = [];
  for (let at = 0; at < messages.length; at += 2) turns.push({ at: at + 1, question: messages[at], answer: messages[at + 1] });
  const attempts = attemptsIn(id);
  for (const stored of unanswered) {
    if (attempts.some(({ content }) => content === stored.content)) continue;
    const earlier = messages.filter((message) => Date.parse(message.created_at) < Date.parse(stored.created_at));
    turns.push({ at: earlier.length, question: stored, stored });
  }
  turns.push(...attempts.map((attempt) => ({ at: attempt.after, question: attempt, attempt })));
  return turns.sort((one, other) => one.at - other.at);
}

// Nodes that have not changed stay where they are, and so do the reader's place, selection and focus.
export function drawThread(chat, running, actions) {
  const kept = new Map();
  const keep = (parts, make) => {
    const key = JSON.stringify([currentLanguage(), ...parts]);
    kept.set(key, drawn.get(key) ?? make());
    return kept.get(key);
  };
  const nodes = turnsOf(chat).flatMap(({ question, answer, attempt }) => {
    const identity = [answer?.id, question.content, question.mode, question.sources];
    const asked = keep(identity, () => questionNode(question));
    if (answer) return [asked, keep([answer.id, answer.erased, answer.withheld, answer.steps, answer.contacts], () => answerNode(answer, question, actions))];
    if (running.has(attempt)) return [asked, running.get(attempt).node];
    const failure = question.failure ?? (attempt ? wording("interrupted") : null);
    return [asked, keep([...identity, failure], () => failureNode(failure, question, actions))];
  });
  drawn = kept;

  const list = byId("messages");
  const wanted = new Set(nodes);
  for (const node of [...list.children]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, index) => list.children[index] === node || list.insertBefore(node, list.children[index] ?? null));
  for (const button of list.querySelectorAll(".asks")) button.disabled = byId("send").disabled;
}
