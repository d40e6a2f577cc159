import { say, sayIn } from "./texts.js";

export const byId = (id) => document.getElementById(id);

export const isViewOpen = () => location.hash.startsWith("#/");

export const openId = () => (isViewOpen() ? "" : encodeURIComponent(location.hash.slice(1)));

export const hideProblem = () => (byId("problem").hidden = true);

export function showProblem(wording) {
  sayIn(byId("problem"), wording);
  byId("problem").hidden = false;
}

// Strings among the children become text nodes, so text from documents is never parsed.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "use")).setAttribute("href", `#i-${name}`);
  return svg;
}

export function iconButton(name, label, onclick) {
  return element("button", { type: "button", className: "icon", title: label, ariaLabel: label, onclick }, icon(name));
}

export function copyButton(text, label = say("copy")) {
  const button = element("button", { type: "button", className: "copy" }, label);
  button.onclick = async () => {
    await (navigator.clipboard?.writeText(text) ?? copyBySelection(text, button));
    button.textContent = say("copied");
    setTimeout(() => (button.textContent = label), 1500);
  };
  return button;
}

// Over plain HTTP there is no clipboard object. The box goes beside the button, which may be in a modal dialog.
function copyBySelection(text, button) {
  const box = element("textarea", { value: text, readOnly: true, className: "unseen" });
  button.after(box);
  box.select();
  document.execCommand("copy");
  box.remove();
  button.focus();
}

export function readable(uri) {
  try {
    return decodeURIComponent(uri);
  } catch {
    return uri;
  }
}

export const lastPart = (uri) => readable(uri.split("/").at(-1) || uri);

// The shortest end of a uri that none of the others has: "api/main.py" beside "worker/main.py".
export function nameAmong(uri, uris) {
  const parts = uri.split("/");
  const isShared = (count) => uris.some((other) => other !== uri && other.endsWith(`/${parts.slice(-count).join("/")}`));
  let count = 1;
  while (count < parts.length && isShared(count)) count++;
  return readable(parts.slice(-count).join("/") || uri);
}

export const documentOf = (uri) => uri.split("#")[0];

// "L40–52", "page 3", "Prices, row 14": where in its document a citation points.
export function placeOf({ uri, lines }) {
  if (lines) return lines[0] === lines[1] ? `L${lines[0]}` : `L${lines[0]}–${lines[1]}`;
  const fields = (uri.split("#")[1] ?? "").split("&").map((field) => {
    const [, name, value] = field.match(/^(?:(\w+)=)?(.*)$/);
    return ["page", "slide", "row"].includes(name) ? `${say(name)} ${value}` : readable(value);
  });
  return fields.join(", ");
}
