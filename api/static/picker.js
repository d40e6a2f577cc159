// The source picker: a tree that loads a level at a time. A ticked folder stands for everything in it.
import { call } from "./client.js";
import { byId, element, iconButton, lastPart, nameAmong, readable } from "./dom.js";
import { say } from "./texts.js";

const LEVEL_PAGE = 200;
const MAX_SOURCES = 100;
let chosen = [];
let changed;
// The uris one level below each folder whose list has been read to its end.
const childrenOf = new Map();

export const chosenSources = () => [...chosen];
export const onChoice = (listener) => (changed = listener);

const isBelow = (uri, folder) => uri !== folder && uri.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
const covers = (folder, uri) => uri === folder || isBelow(uri, folder);
const holdsChoice = (folder) => chosen.some((uri) => isBelow(uri, folder));

export function setChosen(uris) {
  chosen = uris;
  byId("pick-text").textContent = chosen.length ? `${say("sources")}: ${chosen.length}` : say("allSources");
  const chips = chosen.map((uri) => {
    const remove = iconButton("close", say("remove"), () => choose(chosen.filter((other) => other !== uri)));
    return element("li", { title: readable(uri) }, element("span", {}, element("bdi", {}, nameAmong(uri, chosen))), remove);
  });
  byId("chosen").replaceChildren(...chips);
  showTicks();
}

function choose(uris) {
  const fits = uris.length <= MAX_SOURCES && !uris.includes(null);
  byId("picker-problem").hidden = fits;
  setChosen(fits ? uris : chosen);
  changed(chosenSources());
}

export function chooseAll() {
  choose([]);
  byId("picker").close();
}

function showTicks() {
  for (const box of byId("tree").querySelectorAll("input")) {
    box.checked = chosen.some((uri) => covers(uri, box.value));
    box.indeterminate = !box.checked && holdsChoice(box.value);
  }
}

function tick({ value: uri, checked }) {
  const others = chosen.filter((other) => !covers(uri, other));
  choose(checked ? [...others, uri] : others.flatMap((other) => without(other, uri)));
}

// What is left of a ticked folder when something in it is unticked. Null stands for too much to list.
function without(folder, uri) {
  if (folder === uri) return [];
  if (!isBelow(uri, folder)) return [folder];
  return childrenOf.get(folder)?.flatMap((child) => without(child, uri)) ?? [null];
}

export async function openPicker() {
  const list = element("ul");
  childrenOf.clear();
  await loadLevel(list, null);
  byId("tree").replaceChildren(list.children.length ? list : element("p", {}, say("noDocuments")));
  byId("picker-problem").hidden = true;
  showTicks();
  byId("picker").showModal();
  byId("tree").querySelector(":checked")?.scrollIntoView({ block: "nearest" });
}

async function loadLevel(list, under, earlier = []) {
  const query = new URLSearchParams({ limit: LEVEL_PAGE, offset: earlier.length, ...(under && { under }) });
  const { sources } = await call("GET", `sources?${query}`);
  const branches = sources.map((source) => branch(source, under ? lastPart(source.uri) : readable(source.uri)));
  list.append(...(await Promise.all(branches)));
  showTicks();
  const listed = [...earlier, ...sources.map(({ uri }) => uri)];
  const isUnlisted = (uri) => (!under || isBelow(uri, under)) && !listed.some((child) => covers(child, uri));
  if (sources.length < LEVEL_PAGE) {
    childrenOf.set(under, listed);
  } else if (chosen.some(isUnlisted)) {
    await loadLevel(list, under, listed);
  } else {
    const onclick = () => {
      more.remove();
      return loadLevel(list, under, listed);
    };
    const more = list.appendChild(element("li", {}, element("button", { type: "button", onclick }, say("more"))));
  }
}

// A folder with a choice somewhere inside it comes open.
async function branch({ uri, documents, folder }, name) {
  const box = element("input", { type: "checkbox", value: uri, onchange: () => tick(box) });
  const children = element("ul", { hidden: true });
  let loading;
  const flip = () => {
    children.hidden = !children.hidden;
    toggle.ariaExpanded = String(!children.hidden);
    loading ??= loadLevel(children, uri);
    return loading;
  };
  const toggle = iconButton("next", say("expand"), flip);
  toggle.disabled = !folder;
  if (holdsChoice(uri)) await flip();
  const count = folder && element("span", { className: "place" }, String(documents));
  const label = element("label", {}, box, element("span", { className: "name" }, name), count);
  return element("li", {}, element("div", {}, toggle, label), children);
}
