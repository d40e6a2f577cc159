// For administrators: what people asked and did not find. The view's item is the period, as in `#/gaps/7d`.
import { call } from "./client.js";
import { element } from "./dom.js";
import { currentLanguage, worded } from "./texts.js";

const PAGE = 50;
const UNFOLDED = 4;
const PERIODS = {
  "7d": { en: "Week", ru: "Неделя" },
  "30d": { en: "Month", ru: "Месяц" },
  "90d": { en: "Quarter", ru: "Квартал" },
  "365d": { en: "Year", ru: "Год" },
};
const TEXTS = {
  about: {
    en: "Questions that were refused or rated as not helpful, grouped by meaning. The most asked come first.",
    ru: "Вопросы без ответа или с плохой оценкой, собранные по смыслу. Самые частые идут первыми.",
  },
  loading: { en: "Grouping the questions…", ru: "Собираю вопросы…" },
  none: { en: "There were no such questions in this period.", ru: "За это время таких вопросов не было." },
  terms: {
    en: "There is no local embedder, so questions are grouped by their words alone.",
    ru: "Локальной модели эмбеддингов нет, поэтому вопросы собраны только по словам.",
  },
  leftOut: { en: "Only the latest questions are grouped. Older ones left out", ru: "Собраны только последние вопросы. Не вошло более ранних" },
  pending: { en: "Questions still being read", ru: "Осталось прочитать вопросов" },
  count: { en: "Times asked", ru: "Сколько раз спрашивали" },
  refused: { en: "Refused", ru: "Без ответа" },
  unhelpful: { en: "Not helpful", ru: "Плохих оценок" },
  users: { en: "People", ru: "Людей" },
  last: { en: "Last asked", ru: "Последний раз" },
  wordings: { en: "More wordings", ru: "Ещё формулировки" },
  comments: { en: "More comments", ru: "Ещё комментарии" },
  more: { en: "Show more", ru: "Показать ещё" },
};
const say = (key) => worded(TEXTS[key]);
const counted = (key, count) => `${say(key)}: ${count.toLocaleString(currentLanguage())}`;

export const view = { name: "gaps", title: { en: "Gaps", ru: "Пробелы в базе" }, adminsOnly: true, draw };

async function draw(node, item) {
  const since = item || "30d";
  const links = Object.entries(PERIODS).map(([period, name]) =>
    element("a", { href: `#/gaps/${period}`, ariaCurrent: period === since ? "true" : null }, worded(name)),
  );
  const body = element("div", {}, element("p", { className: "working", role: "status" }, say("loading")));
  node.append(element("header", {}, element("p", {}, say("about")), element("div", { className: "periods" }, ...links)), body);
  // The service reads new questions for a few seconds at a time.
  for (let pending = Infinity; pending && node.isConnected; ) {
    const report = await call("GET", `gaps?since=${encodeURIComponent(since)}`).catch((error) => {
      body.replaceChildren();
      throw error;
    });
    body.replaceChildren(...reportNodes(report).filter(Boolean));
    pending = report.pending;
  }
}

function reportNodes({ gaps, grouped_by, left_out, pending }) {
  const notice = (text) => element("p", { className: "notice" }, text);
  const list = element("ol");
  const more = element("button", { type: "button", className: "outlined" }, say("more"));
  more.onclick = () => {
    list.append(...gaps.slice(list.children.length, list.children.length + PAGE).map(gapNode));
    more.hidden = list.children.length === gaps.length;
  };
  more.click();
  return [
    pending > 0 && notice(counted("pending", pending)),
    left_out > 0 && notice(counted("leftOut", left_out)),
    gaps.length > 0 && grouped_by === "terms" && notice(say("terms")),
    !gaps.length && !pending && element("p", { className: "none" }, say("none")),
    list,
    more,
  ];
}

function gapNode(gap) {
  const [first, ...others] = gap.questions;
  const day = new Date(gap.last_asked).toLocaleDateString(currentLanguage(), { dateStyle: "medium", timeZone: "UTC" });
  const facts = ["refused", "unhelpful", "users"].filter((key) => gap[key]).map((key) => counted(key, gap[key]));
  const repeats = ({ count }) => count > 1 && element("span", { className: "repeats" }, ` ×${count}`);
  const text = element(
    "div",
    {},
    element("h2", {}, ...questionNodes(first)),
    ...folded("wordings", others.map((each) => element("p", {}, ...questionNodes(each), repeats(each)))),
    ...folded("comments", gap.comments.map((comment) => element("blockquote", {}, comment))),
    element("footer", {}, ...[...facts, `${say("last")}: ${day}`].map((fact) => element("span", {}, fact))),
  );
  return element("li", {}, element("span", { className: "count", title: say("count") }, String(gap.count)), text);
}

const questionNodes = ({ context, text }) => [...context.map((earlier) => element("span", { className: "earlier" }, `${earlier} → `)), text];

function folded(key, nodes) {
  const rest = nodes.slice(UNFOLDED);
  const details = rest.length > 0 && element("details", {}, element("summary", {}, counted(key, rest.length)), ...rest);
  return [...nodes.slice(0, UNFOLDED), details];
}
