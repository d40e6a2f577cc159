// Exact and regular-expression search. Its results take the thread's place, and no chat keeps them.
import { call } from "./client.js";
import { byId, element, hideProblem } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { addMatches } from "./matches.js";
import { sayIn, wording } from "./texts.js";

const results = byId("grep-results");
const said = (tag, properties, key) => sayIn(element(tag, properties), wording(key));

export function closeGrep() {
  document.body.classList.remove("grep-open");
  results.replaceChildren();
}

export async function showGrep(search) {
  const list = element("ul", { className: "matches" });
  const status = said("p", { className: "working", role: "status" }, "searching");
  const more = said("button", { type: "button", className: "outlined", hidden: true, onclick: load }, "more");
  let offset = 0;
  hideProblem();
  byId("grep-title").textContent = search.pattern;
  results.replaceChildren(status, list, more);
  document.body.classList.add("grep-open");
  await load();

  async function load() {
    more.disabled = true;
    try {
      const page = await call("POST", "grep", { ...search, offset });
      offset += page.lines.length;
      addMatches(list, page.lines, showEvidence);
      const count = `${offset}${page.more ? "+" : ""}`;
      const { en, ru } = wording("matchingLines");
      sayIn(status, offset ? { en: `${en}: ${count}`, ru: `${ru}: ${count}` } : wording("noMatch")).className = "";
      more.hidden = !page.more;
    } catch (error) {
      sayIn(status, error.wording).className = "notice error";
    }
    more.disabled = false;
  }
}
