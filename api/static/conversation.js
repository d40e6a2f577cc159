// The open chat, whose id is the address's fragment, and the questions that are asked in it.
import { loadChats, showChats } from "./chats.js";
import { ServiceError, ask, call, unlessGone } from "./client.js";
import { editQuestion, showDraft, takeQuestion } from "./composer.js";
import { byId, hideProblem, isViewOpen, openId, showProblem } from "./dom.js";
import { closeEvidence } from "./evidence.js";
import { closeGrep } from "./grep.js";
import { pendingAnswer } from "./messages.js";
import { chosenSources } from "./picker.js";
import { drawThread, turnsOf } from "./thread.js";
import { attemptsIn, dropAttempts, dropDraft, moveUnsent, saveDraft, saveUnsent, unsent } from "./unsent.js";

const POLL_MS = 2000;
const emptyChat = (id) => ({ id, loaded: !id, title: "", messages: [], unanswered: [] });
let chat = emptyChat("");
let poll;
// The attempts under way, each with its stopper and its node. One goes on while its asker reads another chat.
const running = new Map();

const isBusy = () => attemptsIn(chat.id).some((attempt) => running.has(attempt));

// Leaving the page breaks its connections, which is no failure of the service.
addEventListener("beforeunload", () => running.forEach(({ stopper }) => stopper.abort()));

export async function openChat() {
  const opened = (chat = emptyChat(openId()));
  closeEvidence();
  closeGrep();
  hideProblem();
  document.body.classList.remove("menu-open");
  byId("title").textContent = "";
  showChats();
  showDraft();
  draw();
  if (matchMedia("(hover: hover)").matches) byId("question").focus();
  await refresh();
  if (chat === opened) byId("thread").scrollTop = byId("thread").scrollHeight;
}

export function redraw() {
  showChats();
  showDraft(turnsOf(chat).at(-1)?.question);
  draw();
}

function draw() {
  byId("send").disabled = isBusy();
  byId("welcome").hidden = Boolean(chat.id);
  drawThread(chat, running, { retry, edit, dismiss, askEverywhere, noteRating });
}

function noteRating(id, feedback) {
  for (const message of chat.messages) if (message.id === id) message.feedback = feedback;
}

async function refresh() {
  const reading = chat;
  clearTimeout(poll);
  if (!reading.id) return;
  try {
    Object.assign(reading, await call("GET", `chat/sessions/${reading.id}?html=true`), { loaded: true });
  } catch (error) {
    if (chat !== reading) return;
    if (error.status === 404) await leaveChat(reading.id);
    showProblem(error.wording);
    return;
  }
  if (chat !== reading) return;
  // An answer may have been stored just as its connection broke.
  const isAnswered = ({ content, after }) => chat.messages.slice(after).some((each) => each.content === content);
  dropAttempts(chat.id, (attempt) => !running.has(attempt) && isAnswered(attempt));
  byId("title").textContent = chat.title;
  redraw();
  // Another tab is waiting for an answer in this chat.
  if (turnsOf(chat).some((turn) => turn.stored && !turn.stored.failure)) poll = setTimeout(refresh, POLL_MS);
}

// The chat is gone. What has not been sent from it is kept, in the new chat.
async function leaveChat(id) {
  moveUnsent(id, "");
  if (id === openId()) history.replaceState(null, "", location.pathname);
  if (!openId()) await openChat();
  await loadChats();
}

export async function deleteChat(id) {
  await call("DELETE", `chat/sessions/${id}`).catch(unlessGone);
  for (const attempt of attemptsIn(id)) running.get(attempt)?.stopper.abort();
  dropDraft(id);
  dropAttempts(id, () => true);
  if (id === openId()) location.hash = "";
  await loadChats();
}

export async function sendQuestion() {
  const target = chat;
  // The chat's sources are not known until it is read.
  if (!chat.loaded) await refresh();
  if (chat !== target || !chat.loaded || isBusy()) return;
  const question = takeQuestion();
  if (question) await retry(question);
}

function askEverywhere(question) {
  saveDraft(chat.id, { sources: [] });
  redraw();
  return retry({ ...question, sources: [] });
}

async function retry({ content, mode, sources, failure }) {
  if (isBusy()) return;
  // Its own sources would fail for ever, so it goes with those that are picked now.
  if (failure?.code === "no_such_source") sources = chosenSources();
  const attempt = { chatId: chat.id, content, mode, sources, after: chat.messages.length };
  const stopper = new AbortController();
  const pending = pendingAnswer(() => stopper.abort());
  dropAttempts(chat.id, (earlier) => earlier.content === content);
  unsent.attempts.push(attempt);
  saveUnsent();
  running.set(attempt, { stopper, node: pending.node });
  hideProblem();
  closeGrep();
  draw();
  // The question goes to the top and the answer grows below it, so the reader is never scrolled.
  pending.node.previousSibling.scrollIntoView();

  try {
    if (!attempt.chatId) await createChat();
    const answer = await ask(attempt.chatId, { content, mode, sources }, pending, stopper.signal);
    dropAttempts(attempt.chatId, (each) => each === attempt);
    if (chat.id === attempt.chatId) addPair(attempt, answer);
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    if (!stopper.signal.aborted) attempt.failure = error.wording;
    saveUnsent();
  } finally {
    running.delete(attempt);
    draw();
  }
  // The question already shows what went wrong, so a second failure here needs no message.
  await tidyUp(attempt).catch(() => {});
}

async function createChat() {
  const { id } = await call("POST", "chat/sessions", {});
  moveUnsent("", id);
  if (!chat.id && !isViewOpen()) {
    history.pushState(null, "", `#${id}`);
    chat.id = id;
  }
  loadChats().catch(() => {});
}

function addPair({ content, mode, sources }, answer) {
  const id = answer.message_id;
  chat.unanswered = chat.unanswered.filter((question) => question.content !== content);
  if (chat.messages.some((message) => message.id === id)) return;
  chat.messages.push({ content, mode, sources }, { ...answer, id, content: answer.answer });
}

// A chat that holds nothing on the service, since its only question was turned away or deleted, is deleted too.
async function tidyUp({ chatId, failure }, mayBeEmpty = Boolean(failure)) {
  if (chatId && mayBeEmpty && !attemptsIn(chatId).some((attempt) => running.has(attempt))) {
    const stored = await call("GET", `chat/sessions/${chatId}`).catch(unlessGone);
    if (attemptsIn(chatId).some((attempt) => running.has(attempt))) return;
    if (!stored?.messages.length && !stored?.unanswered.length) {
      await call("DELETE", `chat/sessions/${chatId}`).catch(unlessGone);
      return leaveChat(chatId);
    }
    if (chatId === chat.id) await refresh();
  }
  await loadChats();
}

async function dismiss({ content }) {
  const chatId = chat.id;
  if (chatId) {
    // The service may have kept the question since the chat was last read.
    const { unanswered } = await call("GET", `chat/sessions/${chatId}`);
    const stored = unanswered.find((question) => question.content === content);
    if (stored) await call("DELETE", `chat/sessions/${chatId}/unanswered/${stored.id}`).catch(unlessGone);
  }
  dropAttempts(chatId, (attempt) => attempt.content === content);
  if (!chatId) draw();
  await tidyUp({ chatId }, true);
}

function edit(question) {
  editQuestion(question);
  return dismiss(question);
}
