// The Sources view, and what a new chat shows while the base is empty or is being filled.
import { byId, element } from "./dom.js";
import { drawWays } from "./sources-add.js";
import { drawCards } from "./sources-cards.js";
import { documentCount, follow, isBusy, refresh, state } from "./sources-state.js";
import { number, said, text } from "./sources-texts.js";

function interval(seconds) {
  const [unit, size] = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 }).find(([, each]) => seconds % each === 0);
  return number(seconds / size, { style: "unit", unit });
}

export const view = {
  name: "sources",
  title: { en: "Sources", ru: "Источники" },
  async draw(node) {
    await refresh();
    if (state.admin) drawWays(node);
    else if (!state.sync.sources.length) node.append(said("p", "nothingToRead", { className: "notice" }));
    drawCards(node);
    const every = state.sync.every_seconds;
    if (every) node.append(element("p", { className: "facts" }, text("every", { interval: interval(every) })));
  },
};

export async function watchSources() {
  await refresh();
  const node = byId("empty-base");
  node.replaceChildren();
  if (state.admin) drawStart(node);
  else node.append(said("p", "nothingToRead", { className: "notice" }));
  follow(node, () => {
    node.hidden = documentCount() > 0 && !node.querySelector(".source");
    node.classList.toggle("first-run", state.admin && !documentCount());
    document.body.classList.toggle("syncing", isBusy());
  });
}

// The cards of the sources that filled an empty base stay in view, with their problems, until a reload.
function drawStart(node) {
  const first = new Set();
  node.append(said("h2", "start"), said("p", "startAbout", { className: "about" }));
  drawWays(node);
  drawCards(node, ({ uri, job }) => {
    if (!documentCount() || job?.kind === "add") first.add(uri);
    return first.has(uri);
  });
  node.append(element("p", { className: "ready" }, said("span", "canAsk", { role: "status" }), " ", said("a", "addMore", { href: "#/sources" })));
}
