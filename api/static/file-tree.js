// The tree of the source that an open file belongs to. It loads a level at a time.
import { call } from "./client.js";
import { element, icon, lastPart, readable } from "./dom.js";
import { say } from "./texts.js";

const LEVEL_PAGE = 200;
const holds = (folder, uri) => uri === folder || uri.startsWith(folder.endsWith("/") ? folder : `${folder}/`);

// Of the sources that the reader may see, the innermost that holds the file.
export async function sourceOf(uri) {
  const { sources } = await call("GET", "sources");
  return sources.findLast((source) => holds(source.uri, uri));
}

// Opens the folders down to the file. What the reader has opened in the same source stays open.
export async function showInTree(tree, uri, open) {
  const source = await sourceOf(uri);
  if (tree.dataset.source !== source?.uri) {
    tree.dataset.source = source?.uri ?? "";
    tree.replaceChildren(source ? element("ul", {}, entryNode(source, open)) : "");
  }
  let item = tree.querySelector("li");
  while (item && item.dataset.uri !== uri) item = await item.reveal?.(uri);
  for (const button of tree.querySelectorAll("[aria-current]")) button.ariaCurrent = null;
  if (!item) return;
  item.firstChild.ariaCurrent = "true";
  item.firstChild.scrollIntoView({ block: "nearest" });
}

export function forgetTree(tree) {
  tree.dataset.source = "";
  tree.replaceChildren();
}

function entryNode({ uri, folder }, open) {
  const button = element("button", { type: "button", title: readable(uri) }, folder && icon("next"), element("span", { className: "name" }, lastPart(uri)));
  const item = element("li", {}, button);
  item.dataset.uri = uri;
  if (!folder) {
    button.onclick = () => open(uri);
    return item;
  }
  const list = element("ul");
  const more = element("button", { type: "button", className: "more", hidden: true, onclick: () => loadPage() }, say("more"));
  const inside = item.appendChild(element("div", { hidden: true }, list, more));
  let loading;
  const loadPage = () =>
    (loading = Promise.resolve(loading).catch(() => {}).then(async () => {
      const query = new URLSearchParams({ under: uri, limit: LEVEL_PAGE, offset: list.children.length });
      const { sources } = await call("GET", `sources?${query}`);
      list.append(...sources.map((each) => entryNode(each, open)));
      more.hidden = sources.length < LEVEL_PAGE;
    }));
  const unfold = (isOpen) => {
    inside.hidden = !isOpen;
    button.ariaExpanded = String(isOpen);
    return isOpen && (loading ?? loadPage());
  };
  unfold(false);
  button.onclick = () => unfold(inside.hidden);
  item.reveal = async (file) => {
    const child = () => [...list.children].find((each) => holds(each.dataset.uri, file));
    await unfold(true);
    // A file that lies deep in a huge folder is not worth listing it all.
    while (!child() && !more.hidden && list.children.length < 10 * LEVEL_PAGE) await loadPage();
    return child();
  };
  return item;
}
