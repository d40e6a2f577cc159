// The picture: a button for each service that takes part in a call, and an arrow for each pair, dashed for messages.
import { element } from "./dom.js";
import { cameraOf } from "./map-camera.js";
import { boundsOf, layOut } from "./map-layout.js";
import { text } from "./map-texts.js";

// Below this scale names are hard to read, or with a finger hard to tap.
const READABLE = matchMedia("(pointer: coarse)").matches ? 0.8 : 0.65;
// Of these, the first that can be shown largest is drawn.
const STYLES = [{ rowGap: 28 }, { rowGap: 28, downward: true }, { rowGap: 12 }, { rowGap: 12, downward: true }];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const arrowhead = (id) =>
  shape(
    "marker",
    { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
    shape("path", { d: "M0 0.5L8 4L0 7.5z" }),
  );

const ends = (calls) => new Set(calls.flatMap(({ source, target }) => [source, target]));

// Appends the picture to `parent`, which must be on the page, since names are measured. Gives the function that
// makes a service stand out, or none.
export function drawPicture(parent, services, choose) {
  const kinds = new Map(services.map(({ name, kind }) => [name, kind]));
  const calls = services.flatMap(({ name, calls, publishes }) => {
    const arrows = (targets, sends) => [...new Set(targets)].filter((target) => target !== name).map((target) => ({ source: name, target, sends }));
    return [...arrows(calls.map((call) => call.service), false), ...arrows(publishes.flatMap((topic) => topic.services), true)];
  });
  if (!calls.length) {
    parent.append(element("p", { className: "map-picture no-calls" }, text("noCalls")));
    return () => {};
  }
  const sheet = element("div", { className: "sheet" });
  const frame = element("div", { className: "frame", tabIndex: 0, role: "group", ariaLabel: text("picture") }, sheet);
  const camera = cameraOf(frame, sheet);
  const narrowed = element("input", { type: "checkbox", onchange: () => highlight(chosen) });
  const narrowing = element("label", {}, narrowed, text("neighbours"));
  const tool = (label, onclick, sign) => element("button", { title: label, ariaLabel: label, onclick }, sign ?? label);
  const tools = element(
    "div",
    { className: "tools" },
    tool(text("zoomOut"), () => camera.zoom(1 / 1.3), "−"),
    tool(text("zoomIn"), () => camera.zoom(1.3), "+"),
    tool(text("fit"), () => camera.show(shown.bounds)),
    narrowing,
  );
  parent.append(element("div", { className: "map-picture" }, frame, tools));

  const whole = drawn(calls);
  let [shown, chosen] = [whole, undefined];
  narrowed.checked = camera.scaleFor(whole.bounds) < READABLE;
  // The evidence panel, or turning a phone, changes the room.
  new ResizeObserver(aim).observe(frame);

  function drawn(among) {
    const names = ends(among);
    const buttons = new Map();
    for (const { name, folders, kind } of services.filter((service) => names.has(service.name))) {
      const className = `service ${kind === "own" ? "own" : "server"}${folders.length ? "" : " no-code"}`;
      buttons.set(name, element("button", { className, title: name, onclick: () => choose(name) }, element("span", {}, name)));
    }
    sheet.replaceChildren(...buttons.values());
    const sizes = [...buttons].map(([name, button]) => [name, { width: button.offsetWidth, height: button.offsetHeight }]);
    const { boxes, bounds, paths } = STYLES.map((style) => layOut(new Map(sizes), among, style)).reduce((best, each) =>
      camera.scaleFor(each.bounds) > camera.scaleFor(best.bounds) * 1.05 ? each : best,
    );
    for (const [name, { x, y }] of boxes) buttons.get(name).style.translate = `calc(${x}px - 50%) calc(${y}px - 50%)`;
    const arrows = among.map((call, index) => ({ ...call, node: shape("path", { d: paths[index] }) }));
    return { boxes, bounds, buttons, arrows };
  }

  const callsOfChosen = () => calls.filter(({ source, target }) => chosen === source || chosen === target);

  function highlight(name) {
    chosen = name;
    const own = callsOfChosen();
    const near = ends(own);
    narrowing.hidden = !own.length;
    shown = own.length && narrowed.checked ? drawn(own) : whole;
    for (const [each, button] of shown.buttons) {
      button.ariaCurrent = each === chosen ? "true" : null;
      button.classList.toggle("faded", Boolean(chosen) && !near.has(each));
    }
    const [below, above] = [[], []];
    for (const { source, target, sends, node } of shown.arrows) {
      const kind = source === chosen ? "calls" : target === chosen ? "callers" : "other";
      node.setAttribute("class", `arrow ${kind}`);
      node.classList.toggle("sends", sends);
      node.classList.toggle("to-server", kinds.get(target) !== "own");
      (kind === "other" ? below : above).push(node);
    }
    const heads = ["other", "calls", "callers"].map((kind) => arrowhead(`arrow-${kind}`));
    const others = shape("g", { class: chosen ? "faded" : "" }, ...below);
    sheet.replaceChildren(shape("svg", { "aria-hidden": true }, ...heads, others, ...above), ...shown.buttons.values());
    aim();
  }

  // The whole picture if it can be read. Otherwise the chosen service among its neighbours, or else the busiest.
  function aim() {
    const fits = camera.scaleFor(shown.bounds) >= READABLE;
    const near = [...ends(callsOfChosen())].map((name) => shown.boxes.get(name));
    const busiest = services.reduce((best, each) => (each.calls.length + each.publishes.length > best.calls.length + best.publishes.length ? each : best));
    camera.show(fits || !near.length ? shown.bounds : boundsOf(near), READABLE, shown.boxes.get(near.length ? chosen : busiest.name));
  }

  return highlight;
}
