// The REST API, as docs/service.md describes it.
import { wording } from "./texts.js";

// `wording` is { ru, en }, so that a failure follows the page's language.
export class ServiceError extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? `HTTP ${status}`);
    this.status = status;
    this.code = problem?.code;
    // A reply without one comes from a proxy in front of the service.
    this.wording = problem?.ru ? { code: problem.code, ru: problem.ru, en: problem.en } : wording("offline");
  }
}

// A tab keeps the token or the session's user that it started with, so it can never act as someone who has signed in since.
let caller = {};

export function actAs({ token, subject, onRefused }) {
  caller = { token, subject, onRefused };
}

export function authHeaders() {
  const headers = {};
  // A header holds only ASCII. A real token passes unchanged; anything else pasted gets a plain 401.
  if (caller.token) headers.Authorization = `Bearer ${caller.token.replace(/[^!-~]/g, "?")}`;
  if (caller.subject) headers["X-Istok-Subject"] = encodeURIComponent(caller.subject);
  return headers;
}

async function send(method, path, body, signal) {
  const headers = { ...authHeaders(), ...(body && { "Content-Type": "application/json" }) };
  const request = { method, headers, signal, body: body && JSON.stringify(body) };
  const response = await fetch(path.startsWith("auth/") ? path : `api/v1/${path}`, request).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) caller.onRefused?.();
  throw new ServiceError(response.status, await response.json().catch(() => null));
}

function unreachable() {
  throw new ServiceError(0);
}

export async function call(method, path, body) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json().catch(unreachable);
}

// For a deletion: what is already gone is no failure.
export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

// Gives the stored answer. `listeners.stage` and `listeners.delta` get the events before it.
export async function ask(chatId, message, listeners, signal) {
  const path = `chat/sessions/${chatId}/message?html=true`;
  const response = await send("POST", path, { ...message, stream: true, stages: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) unreachable();
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const event of events) {
      const field = (name) => event.split("\n").find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      // A comment, such as the service's keep-alive or a proxy's, has no data.
      if (!field("data")) continue;
      const [name, data] = [field("event"), JSON.parse(field("data"))];
      if (name === "answer") return data;
      if (name === "error") throw new ServiceError(data.status, data);
      listeners[name]?.(data);
    }
  }
}
