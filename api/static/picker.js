// The source picker: a tree that loads a level at a time.
import { call } from "./client.js";
import { byId, element, iconButton, readable } from "./dom.js";
import { say } from "./texts.js";

const LEVEL_PAGE = 200;
const chosen = new Set();

export const chosenSources = () => [...chosen];

const lastPart = (uri) => readable(uri.split("/").at(-1) || uri);

function choose(uri, on) {
  if (on) chosen.add(uri);
  else chosen.delete(uri);
  showChosen();
}

export function showChosen() {
  byId("pick-text").textContent = chosen.size ? `${say("sources")}: ${chosen.size}` : say("allSources");
  const chips = chosenSources().map((uri) =>
    element("li", { title: readable(uri) }, element("span", {}, lastPart(uri)), iconButton("close", say("remove"), () => choose(uri, false))),
  );
  byId("chosen").replaceChildren(...chips);
}

export function chooseAll() {
  chosen.clear();
  showChosen();
  byId("picker").close();
}

export async function openPicker() {
  const list = element("ul");
  await loadLevel(list, null);
  byId("tree").replaceChildren(list.children.length ? list : element("p", {}, say("emptyBase")));
  byId("picker").showModal();
}

async function loadLevel(list, under, offset = 0) {
  const query = new URLSearchParams({ limit: LEVEL_PAGE, offset, ...(under && { under }) });
  const { sources } = await call("GET", `sources?${query}`);
  list.append(...sources.map((source) => branch(source, under ? lastPart(source.uri) : readable(source.uri))));
  if (sources.length < LEVEL_PAGE) return;
  const onclick = () => {
    more.remove();
    return loadLevel(list, under, offset + LEVEL_PAGE);
  };
  const more = list.appendChild(element("li", {}, element("button", { type: "button", onclick }, say("more"))));
}

function branch({ uri, documents, folder }, name) {
  const box = element("input", { type: "checkbox", checked: chosen.has(uri), onchange: () => choose(uri, box.checked) });
  const children = element("ul", { hidden: true });
  const toggle = iconButton("next", say("expand"), async () => {
    children.hidden = !children.hidden;
    toggle.ariaExpanded = String(!children.hidden);
    if (children.dataset.asked) return;
    children.dataset.asked = "true";
    await loadLevel(children, uri);
  });
  toggle.disabled = !folder;
  const count = folder && element("span", { className: "place" }, String(documents));
  const label = element("label", {}, box, element("span", { className: "name" }, name), count);
  return element("li", {}, element("div", {}, toggle, label), children);
}
