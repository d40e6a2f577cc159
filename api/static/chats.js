// The list of chats in the sidebar: by day, with a search, and each with its own buttons.
import { call } from "./client.js";
import { byId, element, iconButton, openId } from "./dom.js";
import { currentLanguage, say } from "./texts.js";
import { attemptsIn } from "./unsent.js";

const CHATS_PAGE = 50;
const LARGEST_REQUEST = 1000;
const MAX_TITLE_CHARS = 200;
const TYPING_MS = 200;
const DAY_MS = 86_400_000;
const [list, search] = ["chats", "chat-search"].map(byId);
let chats = [];
let wanted = CHATS_PAGE;
let latest = 0;
let typing;
let deleteChat;

export const onDelete = (action) => (deleteChat = action);

export function loadOlderChats() {
  wanted += CHATS_PAGE;
  return loadChats();
}

// As many as are on the screen, so that a change does not take the reader's place away.
export async function loadChats() {
  const ticket = ++latest;
  const loaded = [];
  for (let offset = 0; offset < wanted && loaded.length === offset; offset += LARGEST_REQUEST) {
    const query = new URLSearchParams({ limit: Math.min(wanted - offset, LARGEST_REQUEST), offset, q: search.value });
    loaded.push(...(await call("GET", `chat/sessions?${query}`)).sessions);
  }
  if (ticket !== latest) return;
  chats = loaded;
  byId("older").hidden = chats.length < wanted;
  byId("no-chats").hidden = chats.length > 0 || !search.value.trim();
  showChats();
}

export function showChats() {
  // A title that is being typed stays. Its end draws the list again.
  if (list.querySelector("input")) return;
  const focused = list.querySelector("li:focus-within a")?.hash;
  let lastDay;
  const items = chats.flatMap((chat) => {
    // A chat gets its title with its first question, so one that has none is empty.
    const title = chat.title ?? attemptsIn(chat.id)[0]?.content;
    if (!title) return [];
    const day = dayOf(new Date(chat.updated_at));
    const item = chatNode(chat, title, day !== lastDay && day);
    lastDay = day;
    return [item];
  });
  list.replaceChildren(...items);
  const again = [...list.querySelectorAll("a")].find((link) => link.hash === focused);
  makeTabStop(again ?? list.querySelector("[aria-current]") ?? list.querySelector("a"));
  again?.focus();
}

function dayOf(moment) {
  const [then, today] = [moment, new Date()].map((each) => new Date(each).setHours(0, 0, 0, 0));
  const days = Math.round((then - today) / DAY_MS);
  if (days >= -1) return new Intl.RelativeTimeFormat(currentLanguage(), { numeric: "auto" }).format(Math.min(days, 0), "day");
  const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return moment.toLocaleDateString(currentLanguage(), { day: "numeric", month: "long", year });
}

function chatNode(chat, title, day) {
  const used = new Date(chat.updated_at).toLocaleString(currentLanguage(), { dateStyle: "medium", timeStyle: "short" });
  const link = element("a", { href: `#${chat.id}`, title: `${title}\n${used}` }, title);
  if (chat.id === openId()) {
    link.ariaCurrent = "page";
    byId("title").textContent = title;
  }
  const rename = iconButton("pen", say("renameChat"), () => editTitle(chat, row, title));
  const remove = iconButton("bin", say("deleteChat"), () => confirm(say("confirmDelete")) && deleteChat(chat.id));
  const row = element("div", {}, link, rename, remove);
  return element("li", {}, day && element("time", { dateTime: chat.updated_at }, day), row);
}

function editTitle(chat, row, title) {
  const box = element("input", { value: title, maxLength: MAX_TITLE_CHARS, ariaLabel: say("chatTitle"), enterKeyHint: "done" });
  const shown = [...row.children];
  const close = () => {
    const hadFocus = document.activeElement === box;
    box.onblur = null;
    row.replaceChildren(...shown);
    if (hadFocus) shown[0].focus();
  };
  // After a failure the box stays, with what was typed.
  const save = async () => {
    const typed = box.value.trim();
    const isNew = typed && typed !== title;
    if (isNew) await call("PATCH", `chat/sessions/${chat.id}`, { title: typed });
    close();
    if (!isNew) return showChats();
    if (chat.id === openId()) byId("title").textContent = typed;
    await loadChats();
  };
  box.onblur = save;
  box.onkeydown = (event) => {
    event.stopPropagation();
    if (event.key === "Escape") close();
    if (event.key === "Enter" && !event.isComposing) save();
  };
  row.replaceChildren(box);
  box.focus();
  box.select();
}

// Tab passes one chat alone, and the arrows move among them.
function makeTabStop(link) {
  for (const each of list.querySelectorAll("a, button")) each.tabIndex = each.parentNode === link?.parentNode ? 0 : -1;
}

list.onkeydown = (event) => {
  const links = [...list.querySelectorAll("a")];
  const at = links.indexOf(event.target.parentNode.querySelector("a"));
  const next = links[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  makeTabStop(next);
  next.focus();
};
search.oninput = () => {
  wanted = CHATS_PAGE;
  clearTimeout(typing);
  typing = setTimeout(loadChats, TYPING_MS);
};
