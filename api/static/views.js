// What takes the chat's place: the map, the sources and the gaps. A view's address is `#/name` or `#/name/item`.
import { byId, element, icon, isViewOpen, readable } from "./dom.js";
import { sayIn } from "./texts.js";
import { draftOf, saveDraft } from "./unsent.js";

let views = [];

// A view is { name, title: { en, ru }, draw(node, item) }, and its icon is the symbol `i-<name>`.
// `draw` gets a new, empty node whenever the address or the language changes.
export function offerViews(offered) {
  views = offered;
  const links = views.map(({ name, title }) => element("a", { href: `#/${name}` }, icon(name), sayIn(element("span"), title)));
  byId("views").replaceChildren(...links.map((link) => element("li", {}, link)));
}

export async function showView() {
  const [, name, ...item] = isViewOpen() ? location.hash.split("/") : [];
  const view = views.find((each) => each.name === name);
  if (isViewOpen() && !view) history.replaceState(null, "", location.pathname);
  document.body.classList.toggle("view-open", Boolean(view));
  for (const link of byId("views").querySelectorAll("a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  const node = element("div", { className: `view ${view?.name ?? ""}` });
  byId("view").replaceChildren(node);
  if (!view) return;
  sayIn(byId("view-title"), view.title);
  await view.draw(node, readable(item.join("/")));
}

// Leaves the view for a new chat, with the question typed in but not yet sent. What was typed there stays.
export function offerQuestion({ content, mode = "rag", sources = [] }) {
  const typed = draftOf("").text ?? "";
  saveDraft("", { text: typed.includes(content) ? typed : [typed, content].filter(Boolean).join("\n"), mode, sources });
  location.hash = "";
}
