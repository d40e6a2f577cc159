// The list of chats in the sidebar.
import { call } from "./client.js";
import { byId, element, iconButton, openId } from "./dom.js";
import { say } from "./texts.js";
import { attemptsIn } from "./unsent.js";

const CHATS_PAGE = 50;
let chats = [];
let latest = 0;
let deleteChat;

export const onDelete = (action) => (deleteChat = action);

export const loadOlderChats = () => loadChats(chats.length);

export async function loadChats(offset = 0) {
  const ticket = ++latest;
  const { sessions } = await call("GET", `chat/sessions?limit=${CHATS_PAGE}&offset=${offset}`);
  if (ticket !== latest) return;
  chats = [...chats.slice(0, offset), ...sessions];
  byId("older").hidden = sessions.length < CHATS_PAGE;
  showChats();
}

export function showChats() {
  const items = chats.map((chat) => {
    // A chat gets its title with its first question, so one that has none is empty.
    const title = chat.title ?? attemptsIn(chat.id)[0]?.content;
    if (!title) return null;
    const link = element("a", { href: `#${chat.id}`, title }, title);
    if (chat.id === openId()) {
      link.ariaCurrent = "page";
      byId("title").textContent = title;
    }
    const remove = iconButton("bin", say("deleteChat"), () => confirm(say("confirmDelete")) && deleteChat(chat.id));
    return element("li", {}, link, remove);
  });
  byId("chats").replaceChildren(...items.filter(Boolean));
}
