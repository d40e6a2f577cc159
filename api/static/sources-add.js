// The three ways in: files, an address, and the example base.
import { call } from "./client.js";
import { element, icon } from "./dom.js";
import { change, follow, state } from "./sources-state.js";
import { said, text } from "./sources-texts.js";
import { chosenFiles, droppedFiles, upload } from "./sources-upload.js";
import { worded } from "./texts.js";

function chooser(key, properties) {
  const input = element("input", { type: "file", multiple: true, hidden: true, ...properties });
  input.onchange = () => {
    upload(chosenFiles(input));
    input.value = "";
  };
  return [said("button", key, { type: "button", className: "outlined", onclick: () => input.click() }), input];
}

function filesWay() {
  return element(
    "section",
    { className: "way drop" },
    icon("folder"),
    said("h3", "drop", { className: "with-mouse" }),
    said("h3", "upload", { className: "with-finger" }),
    said("p", "dropAbout"),
    element("div", { className: "buttons" }, ...chooser("chooseFiles"), ...chooser("chooseFolder", { webkitdirectory: true })),
  );
}

function addressWay() {
  const input = element("input", { name: "address", required: true, autocomplete: "off", autocapitalize: "none", spellcheck: false, inputMode: "url" });
  input.placeholder = "https://github.com/team/app.git";
  input.oninput = () => (state.address = input.value);
  const form = element(
    "form",
    { className: "way" },
    element("label", {}, said("h3", "address"), element("div", { className: "buttons" }, input)),
    said("p", "addressAbout"),
  );
  input.after(said("button", "add", { className: "primary" }));
  form.onsubmit = (event) => {
    event.preventDefault();
    change(async () => {
      await call("POST", "sources", { address: input.value });
      state.address = "";
    });
  };
  return [form, input];
}

function exampleWay() {
  const load = () => change(() => call("POST", "sources/example"));
  const about = element("div", {}, said("h3", "tryExample"), said("p", "exampleAbout"));
  return element("section", { className: "way example" }, about, said("button", "loadExample", { type: "button", className: "outlined", onclick: load }));
}

export function drawWays(parent) {
  const [[form, address], example] = [addressWay(), exampleWay()];
  const [label, bar] = [element("span"), element("progress")];
  const sending = element("label", { className: "work" }, label, bar);
  const problem = element("p", { className: "notice error", role: "alert" });
  const node = parent.appendChild(element("div", { className: "ways" }, filesWay(), form, example, sending, problem));
  follow(node, () => {
    if (address.value !== state.address) address.value = state.address;
    address.ariaLabel = text("address");
    example.hidden = state.sync.sources.some(({ uri, documents }) => documents || uri === state.sync.example);
    sending.hidden = !state.upload;
    if (state.upload) [label.textContent, bar.value] = [text("uploading", state.upload), state.upload.share];
    problem.hidden = !state.problem;
    const message = state.problem ? worded(state.problem) : "";
    // An alert is read out again whenever it is written.
    if (problem.textContent !== message) problem.textContent = message;
  });
  return node;
}

// While the ways in are on the screen, files may be dropped anywhere on it.
const takes = (event) => event.dataTransfer.types.includes("Files") && [...document.querySelectorAll(".ways")].some((node) => node.offsetParent);
addEventListener("dragover", (event) => {
  if (!takes(event)) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", async (event) => {
  if (!takes(event)) return;
  event.preventDefault();
  document.body.classList.remove("dropping");
  await upload(await droppedFiles(event.dataTransfer));
});
