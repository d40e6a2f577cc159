// The view that says when each source last synced, and what failed.
import { call } from "./client.js";
import { element, readable } from "./dom.js";
import { currentLanguage, worded } from "./texts.js";

const TEXTS = {
  every: { en: "Sources are synced every", ru: "Источники обновляются раз в" },
  none: { en: "There are no sources that you may read.", ru: "Нет источников, доступных вам." },
  documents: { en: "Documents:", ru: "Документов:" },
  last: { en: "Last synced:", ru: "Последнее обновление:" },
  never: { en: "never", ru: "не было" },
  synced: { en: "Synced", ru: "Обновлён" },
  unfinished: { en: "Syncing, or interrupted", ru: "Обновляется или прервано" },
  failed: { en: "Sync failed", ru: "Ошибка обновления" },
  ask: {
    en: "All or part of this source may be out of date. An administrator can see why with istok status.",
    ru: "Источник или его часть могли устареть. Причину администратор увидит командой istok status.",
  },
  problems: { en: "Not read, or read in part:", ru: "Не прочитано или прочитано частично:" },
  more: { en: "And more:", ru: "И ещё:" },
};
const text = (key) => worded(TEXTS[key]);
const number = (value, options) => value.toLocaleString(currentLanguage(), options);

function interval(seconds) {
  const [unit, size] = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 }).find(([, each]) => seconds % each === 0);
  return number(seconds / size, { style: "unit", unit });
}

function moment(dateTime) {
  if (!dateTime) return text("never");
  const shown = new Date(dateTime).toLocaleString(currentLanguage(), { dateStyle: "medium", timeStyle: "short" });
  return element("time", { dateTime }, shown);
}

function fileProblems({ problems, problem_count: count }) {
  const items = problems.map(({ uri, reason }) => element("li", {}, element("code", {}, readable(uri)), element("p", { lang: "en" }, reason)));
  if (count > items.length) items.push(element("li", {}, `${text("more")} ${number(count - items.length)}`));
  return element("details", {}, element("summary", {}, `${text("problems")} ${number(count)}`), element("ul", {}, ...items));
}

function card(source) {
  const { uri, state, error } = source;
  return element(
    "article",
    { className: state },
    element("header", {}, element("h2", {}, readable(uri)), element("span", { className: "state" }, text(state))),
    element("p", {}, `${text("last")} `, moment(source.synced_at), ` · ${text("documents")} ${number(source.documents)}`),
    state === "failed" && element("p", { className: "notice error", lang: error ? "en" : "" }, error ?? text("ask")),
    source.problem_count > 0 && fileProblems(source),
  );
}

export const view = {
  name: "sources",
  title: { en: "Sources", ru: "Источники" },
  async draw(node) {
    const { every_seconds: every, sources } = await call("GET", "sync");
    if (every) node.append(element("p", {}, `${text("every")} ${interval(every)}`));
    node.append(...(sources.length ? sources.map(card) : [element("p", {}, text("none"))]));
  },
};
