// Sending chosen or dropped files to the service, a few at a time. A file here is { name, file }.
import { ServiceError, authHeaders } from "./client.js";
import { change, confirmed, refresh, state, update } from "./sources-state.js";
import { text, wording } from "./sources-texts.js";

const BATCH_FILES = 100;
const BATCH_BYTES = 16 * 2 ** 20;
const NAMES_SHOWN = 8;
// The service would skip these anyway, and they can be most of a folder.
const UNSENT = new Set([".git", "node_modules", ".venv"]);

let sending = Promise.resolve();

export const chosenFiles = (input) => [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));

export async function droppedFiles({ items }) {
  // The items can be read only while the event lasts.
  const dropped = [...items].filter((item) => item.kind === "file").map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  return (await Promise.all(dropped.map(filesIn))).flat();
}

async function filesIn(entry) {
  if (entry instanceof File) return [{ name: entry.name, file: entry }];
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const [reader, found] = [entry.createReader(), []];
  while (!UNSENT.has(entry.name)) {
    const entries = await new Promise((...ends) => reader.readEntries(...ends));
    if (!entries.length) break;
    found.push(...(await Promise.all(entries.map(filesIn))).flat());
  }
  return found;
}

// What is dropped during an upload waits for it.
export function upload(files) {
  const wanted = files.filter(({ name }) => !name.split("/").some((part) => UNSENT.has(part)));
  const run = () => change(() => sendAll(wanted).finally(() => update({ upload: null })));
  sending = sending.then(run, run);
  return sending;
}

async function sendAll(files) {
  const limit = state.sync.max_file_bytes;
  const tooLarge = files.filter(({ file }) => file.size > limit).map(({ name }) => name);
  if (!files.length) update({ problem: wording("noFiles") });
  if (tooLarge.length) update({ problem: wording("tooLarge", { limit: limit / 2 ** 20, names: listed(tooLarge) }) });
  const fitting = files.filter(({ file }) => file.size <= limit);
  const [total, taken] = [fitting.length, []];
  let done = 0;

  const sendBatch = (batch, replace) =>
    post(batch, replace, (share) => update({ upload: { done, total, share: (done + share * batch.length) / total } })).then(() => {
      done += batch.length;
      return refresh();
    });

  for (const batch of batches(fitting, limit)) {
    await sendBatch(batch, false).catch((error) => {
      if (!error.names) throw error;
      const isTaken = ({ name }) => error.names.includes(name.replaceAll("%22", '"'));
      taken.push(...batch.filter(isTaken));
      const rest = batch.filter((one) => !isTaken(one));
      return rest.length && sendBatch(rest, false);
    });
  }
  const question = { title: text("replaceTitle"), about: listed(taken.map(({ name }) => name)), yes: text("replace"), no: text("keep") };
  if (taken.length && (await confirmed(question))) {
    for (const batch of batches(taken, limit)) await sendBatch(batch, true);
  }
}

function listed(names) {
  const rest = names.length > NAMES_SHOWN ? ` ${text("andMore", { count: names.length - NAMES_SHOWN })}` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + rest;
}

function* batches(files, limit) {
  let [batch, bytes] = [[], 0];
  for (const one of files) {
    if (batch.length && (batch.length === BATCH_FILES || bytes + one.file.size > Math.min(BATCH_BYTES, limit))) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(one);
    bytes += one.file.size;
  }
  if (batch.length) yield batch;
}

// Unlike fetch, XMLHttpRequest tells how much of a body has gone.
function post(batch, replace, onProgress) {
  const [request, form] = [new XMLHttpRequest(), new FormData()];
  for (const { name, file } of batch) form.append("files", file, name);
  request.open("POST", `api/v1/uploads?replace=${replace}`);
  request.responseType = "json";
  for (const header of Object.entries(authHeaders())) request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  onProgress(0);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const { status, response } = request;
      if (status === 202) resolve();
      else reject(Object.assign(new ServiceError(status, response), { names: response?.names }));
    };
    request.send(form);
  });
}

// A job survives a closed tab, but files that have not arrived yet do not.
addEventListener("beforeunload", (event) => state.upload && event.preventDefault());
