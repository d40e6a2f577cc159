// One service: questions about it, and its calls, topics, endpoints, settings and tables, each with its evidence.
import { element, iconButton, lastPart } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { text } from "./map-texts.js";
import { offerQuestion } from "./views.js";

// A longer section starts closed.
const OPEN_ROWS = 15;

// Each kind of fact as its name and what more there is to say of it.
const SECTIONS = {
  gaps: (gap) => ["", text(`${gap.cause}Gap`)],
  calls: (call) => [call.service],
  callers: (call) => [call.service],
  outside: (call) => [call.service],
  publishes: (topic) => [topic.name],
  consumes: (topic) => [topic.name, topic.kind === "periodic task" && text("periodic")],
  endpoints: (endpoint) => [endpoint.name, endpoint.handler],
  tables: (table) => [table.name, [table.is_altered && text("altered"), table.columns.join(", ")].filter(Boolean).join(": ")],
  settings: (setting) => [setting.name, setting.value],
  declarations: (declaration) => [declaration.by],
};
const ASKED_ABOUT = ["endpoints", "calls", "callers", "tables", "settings"];
const MOST_QUESTIONS = 2;

export function serviceNodes(service, choose) {
  const questions = ASKED_ABOUT.filter((kind) => service[kind].length)
    .slice(0, MOST_QUESTIONS)
    .map((kind) => text(`${kind}Question`, service.name))
    .map((content) => element("button", { onclick: () => offerQuestion({ content }) }, content));
  return [
    element("header", {}, element("h2", { tabIndex: -1 }, service.name), iconButton("close", text("back"), () => choose())),
    service.aliases.length > 0 && element("p", { className: "aside" }, `${text("aliases")}: ${service.aliases.join(", ")}`),
    element("div", { className: "questions" }, ...questions),
    ...Object.keys(SECTIONS).map((kind) => service[kind].length > 0 && section(kind, service[kind], choose)),
  ].filter(Boolean);
}

// What several files state alike is one row, with a button for each of them.
function section(kind, facts, choose) {
  const neighbour = (name) => element("button", { className: "neighbour-name", onclick: () => choose(name) }, name);
  const rows = [...Map.groupBy(facts, (fact) => JSON.stringify(SECTIONS[kind](fact))).values()].map((alike) => {
    const [name, more] = SECTIONS[kind](alike[0]);
    const handler = alike[0].handler_at;
    return element(
      "li",
      {},
      kind === "calls" || kind === "callers" ? neighbour(name) : name && element("code", {}, name),
      more && element("span", { className: "aside" }, more),
      ...alike.map((fact) => evidenceButton(fact)),
      handler && handler.chunk_id !== alike[0].chunk_id && evidenceButton(handler, `${text("handler")} `),
      ...(alike[0].services ?? []).map(neighbour),
    );
  });
  return element(
    "details",
    { className: kind, open: rows.length <= OPEN_ROWS },
    element("summary", {}, text(kind), element("span", { className: "aside" }, ` ${rows.length}`)),
    element("ul", {}, ...rows),
  );
}

function evidenceButton({ uri, url, chunk_id, address }, label = "") {
  const [file, line] = uri.split("#L");
  const citation = { uri, url, chunk_id, source: lastPart(file), lines: [Number(line), Number(line)] };
  const button = element("button", { className: "stated", title: address ?? "" }, `${label}${citation.source}:${line}`);
  button.onclick = () => showEvidence(citation, button);
  return button;
}
