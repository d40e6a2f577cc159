// A card for each source: its state, its progress, its files that are not in search, and what can be done.
import { call } from "./client.js";
import { element, iconButton, lastPart, readable } from "./dom.js";
import { reasonNodes } from "./sources-reasons.js";
import { change, confirmed, follow, state } from "./sources-state.js";
import { causeText, number, stageText, text } from "./sources-texts.js";
import { currentLanguage } from "./texts.js";

const FILES_AT_ONCE = 200;

const isUpload = (uri) => `${uri}/`.startsWith(`${state.sync.uploads}/`);
const button = (key, onclick, className = "outlined") => element("button", { type: "button", className, onclick }, text(key));

function nameOf(uri) {
  if (uri === state.sync.uploads) return text("uploads");
  return uri === state.sync.example ? text("example") : readable(uri).replace(/^(repo|file):\/\//, "");
}

function standing({ job, state: name, cause, problem_count: problems, documents }) {
  if (job) return job.kind === "forget" ? "leaving" : job.running ? "running" : "waiting";
  if (cause === "held") return "held";
  return name !== "synced" ? name : problems ? "troubled" : documents ? "synced" : "empty";
}

async function remove(uri, name, isWorthAsking = true) {
  const question = { title: text("removeTitle", { name }), about: text(isUpload(uri) ? "removeUpload" : "removeAbout"), yes: text("remove") };
  if (!isWorthAsking || (await confirmed(question))) await change(() => call("DELETE", `sources?uri=${encodeURIComponent(uri)}`));
}

async function confirmLoss(uri) {
  const question = { title: text("lossTitle", { name: lastPart(uri) }), about: text("lossAbout"), yes: text("remove") };
  if (await confirmed(question)) await change(() => call("POST", "sync", { uri, confirm_deletion: true }));
}

function facts({ documents, ref, synced_at: dateTime }) {
  const shown = dateTime && new Date(dateTime).toLocaleString(currentLanguage(), { dateStyle: "medium", timeStyle: "short" });
  return [text("documents", { count: documents }), ref && ` · ${ref}`, shown && ` · ${text("last")} `, shown && element("time", { dateTime }, shown)];
}

function failure({ cause, error, held }) {
  if (!cause) return [];
  const losses = state.admin ? held : [];
  return [
    element(
      "div",
      { className: `notice ${cause === "held" ? "" : "error"}` },
      causeText(cause),
      !state.admin && ` ${text("ask")}`,
      ...losses.map((uri) => element("div", { className: "loss" }, element("code", {}, nameOf(uri)), button("confirmLoss", () => confirmLoss(uri)))),
      error && !["held", "files"].includes(cause) && element("details", {}, element("summary", {}, text("details")), ...reasonNodes(error)),
    ),
  ];
}

function actions({ uri, job, state: name, documents }) {
  if (!state.admin || job?.kind === "forget") return [];
  const sync = button(name === "failed" ? "retry" : "sync", () => change(() => call("POST", "sync", { uri })));
  sync.hidden = Boolean(job);
  return [sync, button("remove", () => remove(uri, nameOf(uri), documents > 0 || isUpload(uri)), "danger")];
}

function fileItem(root, uri, ...rest) {
  const name = readable(uri.slice(root.length + 1)) || lastPart(uri);
  const bin = isUpload(uri) && iconButton("bin", text("removeFile", { name }), () => remove(uri, name));
  return element("li", {}, element("div", {}, element("code", {}, name), ...rest), bin);
}

async function reasonItems(root, kind, most) {
  const source = (await call("GET", `sync?files=${most}`)).sources.find(({ uri }) => uri === root);
  const files = source?.[kind] ?? [];
  const items = files.map(({ uri, reason }) => fileItem(root, uri, element("p", {}, ...reasonNodes(reason))));
  const unnamed = kind === "skipped" && files.length < most && source?.skipped_count - files.length;
  return unnamed ? [...items, element("li", {}, text("privateFiles", { count: unnamed }))] : items;
}

async function uploadItems(folder, most) {
  const { sources } = await call("GET", `sources?under=${encodeURIComponent(folder)}&limit=${Math.min(most, 1000)}`);
  return sources.map(({ uri, folder: isFolder, documents }) => {
    if (!isFolder) return fileItem(folder, uri);
    const inside = fileList((count) => uploadItems(uri, count));
    inside.show(text("documents", { count: documents }), documents);
    return fileItem(folder, uri, inside.node);
  });
}

// A list that is fetched only while it is open, and again when what it shows has changed.
function fileList(load, className = "") {
  const [summary, list] = [element("summary"), element("ul")];
  const node = element("details", { className }, summary, list);
  let [most, version] = [FILES_AT_ONCE, null];
  async function fill() {
    if (!node.open) return;
    const [wanted, items] = [version, await load(most)];
    const more = items.length >= most && button("more", () => fill((most *= 3)));
    if (wanted === version) list.replaceChildren(...items, ...(more ? [element("li", {}, more)] : []));
  }
  node.ontoggle = fill;
  function show(label, count, changedAt = "") {
    node.hidden = !count;
    if (version === (version = `${label} ${count} ${changedAt}`)) return;
    summary.textContent = label;
    fill();
  }
  return { node, show };
}

// Only a part that has changed is drawn anew, so a poll takes away no focus, selection or open list.
function part(tag, className, draw) {
  const node = element(tag, { className });
  let drawn;
  function show(source, ...facts) {
    if (drawn !== (drawn = JSON.stringify([currentLanguage(), ...facts]))) node.replaceChildren(...draw(source).filter(Boolean));
  }
  return { node, show };
}

function card(uri) {
  const [title, badge, stage, bar] = [element("h2", { title: readable(uri) }), element("span", { className: "state" }), element("span"), element("progress")];
  const work = element("label", { className: "work" }, stage, bar);
  const [about, trouble, buttons] = [part("p", "facts", facts), part("div", "", failure), part("div", "buttons", actions)];
  const problems = fileList((most) => reasonItems(uri, "problems", most), "problems");
  const skipped = fileList((most) => reasonItems(uri, "skipped", most));
  const uploaded = fileList((most) => uploadItems(uri, most));
  const line = element("div", { className: "footing" }, about.node, buttons.node);
  const node = element("article", {}, element("header", {}, title, badge), line, work, trouble.node, problems.node, skipped.node, uploaded.node);

  function show(source) {
    const { job, documents, synced_at: syncedAt } = source;
    node.className = `source ${standing(source)}`;
    [title.textContent, badge.textContent] = [nameOf(uri), text(standing(source))];
    work.hidden = !job?.running;
    if (job?.running) {
      const count = job.total ? text("of", job) : job.done && number(job.done);
      stage.textContent = count ? `${stageText(job.stage)}: ${count}` : `${stageText(job.stage)}…`;
      if (job.total) bar.value = job.done / job.total;
      else bar.removeAttribute("value");
    }
    about.show(source, documents, source.ref, syncedAt);
    trouble.show(source, source.cause, source.error, source.held);
    buttons.show(source, job?.kind, source.state, documents > 0);
    problems.show(text("problems", { count: source.problem_count }), source.problem_count, syncedAt);
    skipped.show(text("skipped", { count: source.skipped_count }), source.skipped_count, syncedAt);
    uploaded.show(text("files"), isUpload(uri) && documents, syncedAt);
  }
  return { node, show };
}

export function drawCards(parent, isShown = () => true) {
  const [node, cards] = [parent.appendChild(element("div", { className: "source-cards" })), new Map()];
  follow(node, () => {
    const sources = state.sync.sources.filter(isShown);
    for (const [uri, gone] of cards) if (!sources.some((source) => source.uri === uri)) cards.delete(uri) && gone.node.remove();
    // A source that arrives later goes on top, where whoever has added it is looking.
    const place = cards.size ? "prepend" : "append";
    for (const source of sources) {
      if (!cards.has(source.uri)) node[place](cards.set(source.uri, card(source.uri)).get(source.uri).node);
      cards.get(source.uri).show(source);
    }
  });
}
