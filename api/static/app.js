// Signing in, the list of chats, and the open chat, whose id is the address's fragment.
import { ServiceError, ask, call, dropToken, saveToken, savedToken } from "./client.js";
import { byId, element, iconButton } from "./dom.js";
import { closeEvidence } from "./evidence.js";
import { answerNode, markdownNode, pendingNode, questionNode } from "./messages.js";
import { chooseAll, chosenSources, openPicker, showChosen } from "./picker.js";
import { say, switchLanguage, translatePage } from "./texts.js";

const CHATS_PAGE = 50;
const [composer, question, messages, thread] = ["composer", "question", "messages", "thread"].map(byId);
let chats = [];
// The answers under way, by chat. One goes on while its asker reads another chat.
const running = new Map();

const openId = () => encodeURIComponent(location.hash.slice(1));

function report(error) {
  if (error.status === 401) {
    byId("token-problem").hidden = !savedToken();
    dropToken();
    byId("sign-in").showModal();
    return;
  }
  byId("problem").textContent = error.message;
  byId("problem").hidden = false;
}

async function start() {
  const me = await call("GET", "me");
  byId("sign-in").close();
  byId("token").value = "";
  byId("user").textContent = me.token_required ? me.user : "";
  byId("sign-out").hidden = !me.token_required;
  await Promise.all([loadChats(), openChat()]);
  byId("empty-base").hidden = (await call("GET", "sources?limit=1")).sources.length > 0;
}

async function loadChats(offset = 0) {
  const { sessions } = await call("GET", `chat/sessions?limit=${CHATS_PAGE}&offset=${offset}`);
  chats = [...chats.slice(0, offset), ...sessions];
  byId("older").hidden = sessions.length < CHATS_PAGE;
  showChats();
}

function showChats() {
  const items = chats.map(({ id, title }) => {
    const link = element("a", { href: `#${id}`, title: title ?? "" }, title ?? say("newChat"));
    if (id === openId()) {
      link.ariaCurrent = "page";
      byId("title").textContent = title;
    }
    return element("li", {}, link, iconButton("bin", say("deleteChat"), () => deleteChat(id)));
  });
  byId("chats").replaceChildren(...items);
}

async function deleteChat(id) {
  if (!confirm(say("confirmDelete"))) return;
  running.get(id)?.stopper.abort();
  await call("DELETE", `chat/sessions/${id}`);
  if (id === openId()) location.hash = "";
  await loadChats();
}

async function openChat() {
  const id = openId();
  closeEvidence();
  document.body.classList.remove("menu-open");
  byId("problem").hidden = true;
  let chat = { title: "", messages: [] };
  try {
    if (id) chat = await call("GET", `chat/sessions/${id}?html=true`);
  } catch (error) {
    report(error.status === 404 ? new Error(say("noChat")) : error);
    if (error.status === 404) history.replaceState(null, "", "#");
  }
  if (openId() && id !== openId()) return;
  byId("title").textContent = chat.title;
  const stored = chat.messages.map((message, index, all) =>
    message.role === "user" ? questionNode(message.content) : answerNode(message, all[index - 1].content),
  );
  messages.replaceChildren(...stored, ...(running.get(id)?.nodes ?? []));
  showChats();
  showControls();
  thread.scrollTop = thread.scrollHeight;
  if (matchMedia("(hover: hover)").matches) question.focus();
}

function showControls() {
  const busy = running.has(openId());
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  question.placeholder = question.ariaLabel = say(`${composer.elements.mode.value}Prompt`);
  question.style.height = "auto";
  question.style.height = `${question.scrollHeight}px`;
}

async function sendQuestion() {
  const content = question.value.trim();
  if (!content || running.has(openId())) return;
  const nodes = [questionNode(content), pendingNode()];
  const stopper = new AbortController();
  const isNew = !openId();
  let id = openId();
  question.value = "";
  byId("problem").hidden = true;
  messages.append(...nodes);
  // The question goes to the top and the answer grows below it, so the reader is never scrolled.
  nodes[0].scrollIntoView();
  try {
    if (isNew) {
      ({ id } = await call("POST", "chat/sessions", {}));
      history.pushState(null, "", `#${id}`);
    }
    running.set(id, { nodes, stopper });
    showControls();
    const message = { content, mode: composer.elements.mode.value, sources: chosenSources() };
    const answer = await ask(id, message, (html) => nodes[1].replaceChildren(markdownNode(html)), stopper.signal);
    nodes[1].replaceWith(answerNode({ ...answer, content: answer.answer }, content));
  } catch (error) {
    // The service keeps nothing of a failed exchange, so the question goes back into the box.
    for (const node of nodes) node.remove();
    question.value ||= content;
    if (!stopper.signal.aborted) report(error);
    return;
  } finally {
    running.delete(id);
    showControls();
  }
  await loadChats();
}

function translate() {
  translatePage();
  showChosen();
  showControls();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("istok.theme", dataset.theme);
}

const CLICKS = {
  "new-chat": () => (openId() ? (location.hash = "") : openChat()),
  older: () => loadChats(chats.length),
  menu: () => document.body.classList.add("menu-open"),
  shade: () => document.body.classList.remove("menu-open"),
  theme: switchTheme,
  pick: openPicker,
  "pick-all": chooseAll,
  "evidence-close": closeEvidence,
  stop: () => running.get(openId())?.stopper.abort(),
  language() {
    switchLanguage();
    translate();
    return openChat();
  },
  "sign-out"() {
    dropToken();
    location.replace(location.pathname);
  },
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = () => action();

composer.oninput = showControls;
composer.onsubmit = (event) => {
  event.preventDefault();
  sendQuestion();
};
question.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  sendQuestion();
};
byId("sign-in").oncancel = (event) => event.preventDefault();
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  saveToken(byId("token").value.trim());
  start();
};
document.onkeydown = (event) => {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    closeEvidence();
    document.body.classList.remove("menu-open");
  } else if (event.key === "/" && event.target !== question && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    question.focus();
  }
};
window.onhashchange = openChat;
window.onunhandledrejection = (event) => {
  if (!(event.reason instanceof ServiceError)) return;
  event.preventDefault();
  report(event.reason);
};

document.documentElement.dataset.theme = localStorage.getItem("istok.theme") ?? "";
translate();
start();
