// A report's Mermaid block as a picture. It reads the form that rag/systems/listing.py writes, and no other.
import { element } from "./dom.js";
import { layOut } from "./map-layout.js";
import { say } from "./texts.js";

const NODE = /^(\w+)\["([^"]*)"\]$/;
const ARROW = /^(\w+) -\.?-> (\w+)$/;
const FONT = "550 13px system-ui, sans-serif";
const MARGIN = 12;
const MAX_LINES = 400;
// Below this scale names are hard to read, so a wider picture scrolls.
const READABLE = 0.75;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function parse(source) {
  const [head, ...lines] = source.trim().split("\n").map((line) => line.trim());
  if (!head.startsWith("flowchart") || lines.length > MAX_LINES) return null;
  const [names, calls] = [new Map(), []];
  for (const line of lines) {
    const [node, arrow] = [line.match(NODE), line.match(ARROW)];
    if (node) names.set(node[1], node[2].replace(/#(\d{1,6});/g, (_, code) => String.fromCodePoint(code)));
    else if (!arrow || !names.has(arrow[1]) || !names.has(arrow[2])) return null;
    else if (arrow[1] !== arrow[2]) calls.push({ source: arrow[1], target: arrow[2], isMessage: line.includes(".") });
  }
  return names.size ? { names, calls } : null;
}

// Null for any other diagram, which then stays a block of code.
export function diagramNode(source, room) {
  const { names, calls } = parse(source) ?? {};
  if (!names) return null;
  const ruler = Object.assign(element("canvas").getContext("2d"), { font: FONT });
  const sizes = new Map([...names].map(([id, name]) => [id, { width: ruler.measureText(name).width + 22, height: 28 }]));
  const [across, downward] = [false, true].map((downward) => layOut(sizes, calls, { downward, rowGap: 14 }));
  const fits = across.bounds.width * READABLE <= room || across.bounds.width <= downward.bounds.width;
  const { boxes, bounds, paths } = fits ? across : downward;
  const [width, height] = [bounds.width + 2 * MARGIN, bounds.height + 2 * MARGIN];
  const head = { id: "diagram-arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" };
  const pairs = calls.map(({ source, target }) => `${names.get(source)} → ${names.get(target)}`);
  const picture = shape(
    "svg",
    { viewBox: `${bounds.x - width / 2} ${bounds.y - height / 2} ${width} ${height}`, role: "img", "aria-label": `${say("diagram")}: ${[...new Set(pairs)].join(", ")}` },
    shape("marker", head, shape("path", { d: "M0 0.5L8 4L0 7.5z" })),
    ...paths.map((d, at) => shape("path", { d, class: calls[at].isMessage ? "arrow message" : "arrow" })),
    ...[...boxes].flatMap(([id, { x, y, width, height }]) => [
      shape("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 7 }),
      shape("text", { x, y }, names.get(id)),
    ]),
  );
  Object.assign(picture.style, { font: FONT, maxWidth: `${width}px`, minWidth: `${width * READABLE}px` });
  return element("div", { className: "diagram" }, picture);
}
