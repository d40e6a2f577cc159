// For administrators: what people asked and did not find. The view's item is the period, as in `#/gaps/7d`.
import { call } from "./client.js";
import { element, readable } from "./dom.js";
import { currentLanguage, worded } from "./texts.js";
import { draftOf, dropDraft, saveDraft } from "./unsent.js";
import { offerQuestion } from "./views.js";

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
    en: "Questions that were refused or rated as not helpful, grouped by meaning. A question leaves once the base answers it.",
    ru: "Вопросы без ответа или с плохой оценкой, собранные по смыслу. Вопрос уходит из списка, когда в базе появляется ответ.",
  },
  loading: { en: "Grouping the questions…", ru: "Собираю вопросы…" },
  none: { en: "There are no open gaps in this period.", ru: "Открытых пробелов за это время нет." },
  terms: {
    en: "There is no local embedder, so questions are grouped by their words alone.",
    ru: "Локальной модели эмбеддингов нет, поэтому вопросы собраны только по словам.",
  },
  leftOut: { en: "Only the latest questions are grouped. Older ones left out", ru: "Собраны только последние вопросы. Не вошло более ранних" },
  pending: { en: "Questions still being read or checked", ru: "Осталось прочитать или проверить вопросов" },
  count: { en: "Times asked", ru: "Сколько раз спрашивали" },
  refused: { en: "Refused", ru: "Без ответа" },
  unhelpful: { en: "Not helpful", ru: "Плохих оценок" },
  users: { en: "People", ru: "Людей" },
  last: { en: "Last asked", ru: "Последний раз" },
  wordings: { en: "More wordings", ru: "Ещё формулировки" },
  comments: { en: "More comments", ru: "Ещё комментарии" },
  write: { en: "Write the answer", ru: "Написать ответ" },
  dismiss: { en: "Dismiss", ru: "Отклонить" },
  confirm: {
    en: "Dismiss this gap? It comes back only if it is asked again.",
    ru: "Отклонить этот пробел? Он вернётся, только если об этом спросят снова.",
  },
  dismissed: { en: "Dismissed.", ru: "Отклонено." },
  title: { en: "The note's title", ru: "Заголовок заметки" },
  text: { en: "The answer", ru: "Ответ" },
  save: { en: "Save to the base", ru: "Сохранить в базу" },
  cancel: { en: "Cancel", ru: "Отмена" },
  shared: {
    en: "Everyone who may read the uploads sees the title and the answer. An earlier note of this title is replaced.",
    ru: "Заголовок и ответ увидят все, кому доступны загрузки. Прежняя заметка с таким заголовком будет заменена.",
  },
  saved: { en: "Saved as a note. Answers will cite it in a few seconds.", ru: "Заметка сохранена. Через несколько секунд ответы начнут на неё ссылаться." },
  ask: { en: "Ask this question", ru: "Задать этот вопрос" },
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
    // The list stands still once somebody works with it.
    if (body.querySelector("form:not([hidden]), .closed")) return body.querySelector(".pending")?.remove();
    body.replaceChildren(...reportNodes(report, since).filter(Boolean));
    pending = report.pending;
  }
}

function reportNodes({ gaps, grouped_by, left_out, pending }, since) {
  const notice = (text, kind = "") => element("p", { className: `notice ${kind}` }, text);
  const list = element("ol");
  const more = element("button", { type: "button", className: "outlined" }, say("more"));
  more.onclick = () => {
    list.append(...gaps.slice(list.children.length, list.children.length + PAGE).map((gap) => gapNode(gap, since)));
    more.hidden = list.children.length === gaps.length;
  };
  more.click();
  return [
    pending > 0 && notice(counted("pending", pending), "pending"),
    left_out > 0 && notice(counted("leftOut", left_out)),
    gaps.length > 0 && grouped_by === "terms" && notice(say("terms")),
    !gaps.length && !pending && element("p", { className: "none" }, say("none")),
    list,
    more,
  ];
}

function gapNode(gap, since) {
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
    closingNode(gap, since),
  );
  return element("li", {}, element("span", { className: "count", title: say("count") }, String(gap.count)), text);
}

// The two ways to close a gap. A note that is being written outlives a reload and a change of language.
function closingNode({ id, questions: [first] }, since) {
  const question = [...first.context, first.text].join(" ");
  const draft = `note on ${question}`;
  const address = (part) => `gaps/${id}${part}?since=${encodeURIComponent(since)}`;
  const button = (key, onclick, className = "outlined") => element("button", { type: "button", className, onclick }, say(key));
  const title = element("input", { value: draftOf(draft).title ?? question, required: true, maxLength: 600 });
  const text = element("textarea", { value: draftOf(draft).text ?? "", required: true, maxLength: 20000, rows: 4 });
  const form = element(
    "form",
    { hidden: !text.value, oninput: () => saveDraft(draft, { title: title.value, text: text.value }) },
    element("label", {}, say("title"), title),
    element("label", {}, say("text"), text),
    element("p", { className: "aside" }, say("shared")),
    element("p", { className: "choices" }, element("button", { className: "primary" }, say("save")), button("cancel", () => edit(false), "")),
  );
  const choices = element("p", { className: "choices", hidden: !form.hidden }, button("write", () => edit(true)), button("dismiss", dismiss));
  const problem = element("p", { className: "notice error", role: "alert", hidden: true });
  const node = element("fieldset", {}, choices, form, problem);

  function edit(isOpen) {
    [form.hidden, choices.hidden] = [!isOpen, isOpen];
    (isOpen ? text : choices.firstChild).focus();
  }

  async function close(request, outcome) {
    node.disabled = true;
    try {
      const done = element("p", { className: "choices closed", role: "status", tabIndex: -1 }, ...outcome(await request));
      dropDraft(draft);
      node.replaceWith(done);
      done.focus();
    } catch (error) {
      Object.assign(problem, { textContent: worded(error.wording), hidden: false });
    }
    node.disabled = false;
  }

  function dismiss() {
    if (confirm(say("confirm"))) close(call("DELETE", address("")), () => [say("dismissed")]);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    close(call("POST", address("/answer"), { title: title.value, text: text.value }), ({ uri }) => [
      element("span", { title: readable(uri) }, say("saved")),
      button("ask", () => offerQuestion({ content: question })),
    ]);
  };
  return node;
}

const questionNodes = ({ context, text }) => [...context.map((earlier) => element("span", { className: "earlier" }, `${earlier} → `)), text];

function folded(key, nodes) {
  const rest = nodes.slice(UNFOLDED);
  const details = rest.length > 0 && element("details", {}, element("summary", {}, counted(key, rest.length)), ...rest);
  return [...nodes.slice(0, UNFOLDED), details];
}
