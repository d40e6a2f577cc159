// The map of services: the picture, and beside it their list or the chosen one. Its address is `#/map/service`.
import { call } from "./client.js";
import { element } from "./dom.js";
import { closeEvidence } from "./evidence.js";
import { drawPicture } from "./map-picture.js";
import { serviceNodes } from "./map-service.js";
import { TITLE, text } from "./map-texts.js";

export const view = { name: "map", title: TITLE, draw };

async function draw(node, wanted) {
  const waiting = node.appendChild(element("p", { className: "map-empty working", role: "status" }, text("loading")));
  const { services } = await call("GET", "services").finally(() => waiting.remove());
  if (!node.isConnected) return;
  if (!services.length) {
    const words = [element("h2", {}, text("empty")), element("p", {}, text("emptyAbout")), element("code", {}, text("emptyCommand"))];
    node.append(element("div", { className: "map-empty" }, ...words));
    return;
  }

  const find = element("input", { type: "search", placeholder: text("find"), ariaLabel: text("find") });
  const content = element("div", { className: "scroll" });
  const panes = element("div", { className: "map-panes" }, element("div", { className: "map-panel" }, find, content));
  node.append(panes);
  const highlight = drawPicture(panes, services, choose);

  function show(name) {
    const service = services.find((each) => each.name === name);
    content.replaceChildren(...(service ? serviceNodes(service, choose) : listNodes(services, find.value, choose)));
    content.scrollTop = 0;
    highlight(service?.name);
  }

  function go(name) {
    closeEvidence();
    // The address can be shared, and Back from a question returns to it. Setting the hash would draw all anew.
    history.replaceState(null, "", name ? `#/map/${encodeURIComponent(name)}` : "#/map");
    show(name);
  }

  function choose(name) {
    find.value = "";
    go(name);
    content.querySelector("h2, h3").focus({ preventScroll: true });
  }

  find.oninput = () => go();
  find.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !find.value.trim()) return;
    event.preventDefault();
    const [best] = matching(services, find.value);
    if (best) choose(best.name);
  };
  panes.onkeydown = (event) => {
    // While the evidence is open, Esc is for closing that.
    if (event.key === "Escape" && content.querySelector("h2") && !content.querySelector(".open")) choose();
  };
  // A link to a service that is gone, or hidden from this user, says so as a search for it would.
  if (!services.some((service) => service.name === wanted)) find.value = wanted;
  show(wanted);
}

// Letter case and punctuation do not count, as in `istok map`. A whole name comes before a part of one.
function matching(services, typed) {
  const key = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const isExact = ({ name }) => key(name) === key(typed);
  return services
    .filter(({ name, aliases }) => [name, ...aliases].some((each) => key(each).includes(key(typed))))
    .sort((a, b) => isExact(b) - isExact(a));
}

function listNodes(services, typed, choose) {
  const found = matching(services, typed);
  if (!found.length) return [element("p", { className: "aside", role: "status" }, text("notFound"))];
  const hasArrow = ({ name, calls, callers, publishes, consumes }) =>
    calls.length || callers.length || [...publishes, ...consumes].some((topic) => topic.services.some((other) => other !== name));
  const { linked, servers, alone } = Object.groupBy(found, (each) => (!hasArrow(each) ? "alone" : each.kind === "own" ? "linked" : "servers"));
  const row = ({ name }) => element("li", {}, element("button", { onclick: () => choose(name) }, name));
  const group = (title, members) => [
    element("h3", { tabIndex: -1 }, text(title), element("span", { className: "aside" }, ` ${members.length}`)),
    element("ul", { className: "names" }, ...members.map(row)),
  ];
  return [
    ...(linked && !typed ? [element("p", { className: "aside" }, text("legend"))] : []),
    ...(linked ? group("linked", linked) : []),
    ...(servers ? group("servers", servers) : []),
    ...(alone ? group("alone", alone) : []),
  ];
}
