// A signed-in user's own tokens, for editors, scripts and chat front ends.
import { ServiceError, call, unlessGone } from "./client.js";
import { copyButton, element } from "./dom.js";
import { currentLanguage, say, sayIn, worded } from "./texts.js";

const TEXTS = {
  title: { en: "Your tokens", ru: "Ваши токены" },
  about: {
    en: "A token lets an editor, a script or a chat front end ask as you. It reads what you may read, and follows your rights as they change.",
    ru: "С токеном редактор, скрипт или чат-клиент задаёт вопросы от вашего имени. Он читает то же, что и вы, и следует за вашими правами.",
  },
  lifetime: { en: "How long it works", ru: "Срок действия" },
  days: { en: "days", ru: "дней" },
  make: { en: "Make a token", ru: "Создать токен" },
  once: { en: "Copy it now. It will not be shown again.", ru: "Скопируйте его сейчас: больше он показан не будет." },
  until: { en: "until", ru: "до" },
  name: { en: "What it is for", ru: "Для чего он" },
  used: { en: "last used", ru: "использован" },
  unused: { en: "no use recorded", ru: "обращений не записано" },
  sure: { en: "Revoke it? Whatever uses it will stop working.", ru: "Отозвать? Всё, что им пользуется, перестанет работать." },
  keep: { en: "Keep", ru: "Оставить" },
  revoke: { en: "Revoke", ru: "Отозвать" },
};
const DAYS = [7, 30, 90, 365];
const USUAL_DAYS = 90;

const text = (key) => worded(TEXTS[key]);

export const tokensButton = () => sayIn(element("button", { id: "own-tokens", type: "button", onclick: openTokens }), TEXTS.title);

function openTokens() {
  const list = element("ul", { className: "scroll" });
  const made = element("div", { className: "made" });
  const problem = element("p", { className: "notice error", role: "alert", hidden: true });
  const options = DAYS.map((days) => element("option", { value: `${days}d`, selected: days === USUAL_DAYS }, `${days} ${text("days")}`));
  const lifetime = element("select", { ariaLabel: text("lifetime") }, ...options);
  const name = element("input", { placeholder: text("name"), ariaLabel: text("name"), maxLength: 100, autocomplete: "off" });
  name.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // The form would close the dialog.
    event.preventDefault();
    if (!event.repeat) change(make);
  };

  async function change(action) {
    problem.hidden = true;
    try {
      await action?.();
      list.replaceChildren(...(await call("GET", "tokens")).tokens.map(row));
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      sayIn(problem, error.wording).hidden = false;
    }
  }

  async function make() {
    const { id, token } = await call("POST", "tokens", { name: name.value, expires: lifetime.value });
    name.value = "";
    made.dataset.id = id;
    made.replaceChildren(element("code", {}, token), copyButton(token), element("p", {}, text("once")));
  }

  async function revoke(id) {
    await call("DELETE", `tokens/${id}`).catch(unlessGone);
    if (made.dataset.id === id) made.replaceChildren();
  }

  function row({ id, name, expires_at, used_at }) {
    const until = `${text("until")} ${new Date(expires_at).toLocaleDateString(currentLanguage())}`;
    const when = used_at && new Date(used_at).toLocaleString(currentLanguage(), { dateStyle: "short", timeStyle: "short" });
    const details = element("span", {}, `${until}, ${when ? `${text("used")} ${when}` : text("unused")}`);
    const about = element("div", {}, name && element("b", {}, `${name} `), element("code", {}, `istok_${id}_…`), details);
    const asking = element("button", { type: "button" }, text("revoke"));
    asking.onclick = () => {
      const keep = button("keep");
      details.textContent = text("sure");
      asking.replaceWith(button("revoke", () => revoke(id), "danger"), keep);
      keep.focus();
    };
    return element("li", {}, about, asking);
  }

  // The second click of a double click would make another token.
  const button = (key, action, className = "") =>
    element("button", { type: "button", className, onclick: (event) => event.detail < 2 && change(action) }, text(key));

  const footer = element("footer", {}, name, lifetime, button("make", make, "primary"), element("button", {}, say("close")));
  const parts = [element("h2", {}, text("title")), element("p", {}, text("about")), list, made, problem, footer];
  const dialog = element("dialog", { id: "tokens", ariaLabel: text("title") }, element("form", { method: "dialog" }, ...parts));
  // The token's value leaves the page with it.
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  change();
}
