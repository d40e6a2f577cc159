// Starting the page, and its buttons and keys.
import { enter, signOut } from "./account.js";
import { loadChats, loadOlderChats, onDelete } from "./chats.js";
import { ServiceError, call } from "./client.js";
import { onSend } from "./composer.js";
import { deleteChat, openChat, redraw, sendQuestion } from "./conversation.js";
import { byId, openId, showProblem } from "./dom.js";
import { closeEvidence } from "./evidence.js";
import { chooseAll, openPicker } from "./picker.js";
import { switchLanguage, translatePage } from "./texts.js";

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("istok.theme", dataset.theme);
}

const CLICKS = {
  "new-chat": () => (openId() ? (location.hash = "") : openChat()),
  older: loadOlderChats,
  menu: () => document.body.classList.add("menu-open"),
  shade: () => document.body.classList.remove("menu-open"),
  theme: switchTheme,
  pick: openPicker,
  "pick-all": chooseAll,
  "evidence-close": closeEvidence,
  "sign-out": signOut,
  "sign-in-language": switchLanguage,
  language() {
    switchLanguage();
    closeEvidence();
    redraw();
  },
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).onclick = () => action();
onSend(sendQuestion);
onDelete(deleteChat);

// A button in the thread gives way to another when it is clicked, which a double click must not hit.
byId("messages").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

document.onkeydown = (event) => {
  if (byId("app").hidden || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    closeEvidence();
    document.body.classList.remove("menu-open");
  } else if (event.key === "/" && event.target !== byId("question") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("question").focus();
  }
};
window.onunhandledrejection = (event) => {
  if (!(event.reason instanceof ServiceError)) return;
  event.preventDefault();
  showProblem(event.reason.wording);
};

async function start() {
  await enter();
  window.onhashchange = openChat;
  await Promise.all([openChat(), loadChats()]);
  byId("empty-base").hidden = (await call("GET", "sources?limit=1")).sources.length > 0;
}

document.documentElement.dataset.theme = localStorage.getItem("istok.theme") ?? "";
translatePage();
start();
