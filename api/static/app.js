// Starting the page, and its buttons and keys.
import { enter, signOut } from "./account.js";
import { loadChats, loadOlderChats, onDelete } from "./chats.js";
import { ServiceError } from "./client.js";
import { onSend } from "./composer.js";
import { deleteChat, openChat, redraw, sendQuestion } from "./conversation.js";
import { byId, isViewOpen, showProblem } from "./dom.js";
import { closeEvidence } from "./evidence.js";
import { view as gaps } from "./gaps.js";
import { closeGrep, showGrep } from "./grep.js";
import { view as map } from "./map.js";
import { chooseAll, openPicker } from "./picker.js";
import { view as sources, watchSources } from "./sources.js";
import { switchLanguage, translatePage } from "./texts.js";
import { saveDraft } from "./unsent.js";
import { offerViews, showView } from "./views.js";

const VIEWS = [map, sources, gaps];

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("istok.theme", dataset.theme);
}

const closeMenu = () => document.body.classList.remove("menu-open");

// The view goes first, since the question box cannot be measured while it is hidden.
const followAddress = () => Promise.all([showView(), openChat()]);

function newChat() {
  saveDraft("", { mode: "rag", sources: [] });
  return location.hash ? (location.hash = "") : openChat();
}

const CLICKS = {
  "new-chat": newChat,
  older: loadOlderChats,
  menu: () => document.body.classList.add("menu-open"),
  shade: closeMenu,
  theme: switchTheme,
  pick: openPicker,
  "pick-all": chooseAll,
  "evidence-close": closeEvidence,
  "grep-close": closeGrep,
  "sign-out": signOut,
  "sign-in-language": switchLanguage,
  language() {
    switchLanguage();
    closeEvidence();
    redraw();
    return showView();
  },
};
for (const [id, action] of Object.entries(CLICKS)) byId(id).addEventListener("click", () => action());
// A link to what is already open changes no address, and must close the menu too.
byId("sidebar").addEventListener("click", ({ target }) => target.closest("a") && closeMenu());
onSend(sendQuestion, showGrep);
onDelete(deleteChat);

// A button in the thread gives way to another when it is clicked, which a double click must not hit.
byId("messages").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

document.onkeydown = (event) => {
  if (byId("app").hidden || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    if (byId("evidence").hidden) closeGrep();
    closeEvidence();
    closeMenu();
  } else if (event.code === "KeyO" && event.shiftKey && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    newChat();
  } else if (event.key === "/" && !isViewOpen() && !event.target.matches("textarea, input:not([type=radio])") && !event.ctrlKey && !event.metaKey) {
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
  const me = await enter();
  offerViews(VIEWS.filter((view) => !view.adminsOnly || me.admin));
  window.onhashchange = followAddress;
  await Promise.all([followAddress(), loadChats()]);
  await watchSources();
}

document.documentElement.dataset.theme = localStorage.getItem("istok.theme") ?? "";
translatePage();
start();
