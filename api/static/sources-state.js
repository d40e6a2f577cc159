// How the sources stand, polled for as long as any of them is in work. All that shows it follows this.
import { ServiceError, call } from "./client.js";
import { element } from "./dom.js";
import { text } from "./sources-texts.js";

const BUSY_MS = 800;
const IDLE_MS = 20_000;

// `sync` is the reply of GET /sync. `upload` is { done, total, share } while files go up; `problem` is a wording.
export const state = { admin: false, sync: null, upload: null, problem: null, address: "" };

const followers = new Map();
let timer;
let asked = 0;

// `draw` runs at every change, until its node leaves the page.
export function follow(node, draw) {
  followers.set(node, draw);
  draw();
}

export function update(changes = {}) {
  Object.assign(state, changes);
  for (const [node, draw] of followers) node.isConnected ? draw() : followers.delete(node);
}

export const isBusy = () => state.sync.sources.some((source) => source.job);
export const documentCount = () => state.sync?.sources.reduce((sum, source) => sum + source.documents, 0);

export async function refresh() {
  const mine = ++asked;
  clearTimeout(timer);
  try {
    const [before, sync] = [documentCount(), await call("GET", "sync?files=0")];
    if (mine !== asked && state.sync) return;
    // Only an administrator is told where uploads go.
    update({ sync, admin: sync.uploads !== null });
    if (before !== undefined && before !== documentCount()) document.dispatchEvent(new Event("sources-changed"));
  } finally {
    if (mine === asked && state.sync) timer = setTimeout(poll, isBusy() ? BUSY_MS : IDLE_MS);
  }
}

// With nothing in work, only a page that shows the sources keeps asking. A restart of the service is waited out.
function poll() {
  const isWatched = isBusy() || !documentCount() || document.querySelector(".view.sources");
  if (document.hidden || !isWatched || document.getElementById("app").hidden) timer = setTimeout(poll, BUSY_MS);
  else refresh().catch(unlessOffline);
}

function unlessOffline(error) {
  if (!(error instanceof ServiceError)) throw error;
}

// Runs a change to the sources, and shows its failure beside the ways in. Gives whether it succeeded.
export async function change(action) {
  update({ problem: null });
  try {
    await action();
    return true;
  } catch (error) {
    unlessOffline(error);
    update({ problem: error.wording });
    document.querySelector(".view.sources .ways .notice")?.scrollIntoView({ block: "nearest" });
    return false;
  } finally {
    await refresh().catch(unlessOffline);
  }
}

export function confirmed({ title, about, yes, no = text("cancel") }) {
  const buttons = [element("button", { className: "outlined", autofocus: true }, no), element("button", { className: "primary", value: "yes" }, yes)];
  const form = element("form", { method: "dialog" }, element("h2", {}, title), element("p", {}, about), element("footer", {}, ...buttons));
  const dialog = document.body.appendChild(element("dialog", { className: "asking", ariaLabel: title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

new MutationObserver(() => update()).observe(document.documentElement, { attributeFilter: ["lang"] });
