// The REST API, as docs/service.md describes it.
import { say } from "./texts.js";

export class ServiceError extends Error {
  constructor(status, detail) {
    super({ 0: say("offline"), 429: say("busy") }[status] ?? `${say("failed")} ${detail ?? `HTTP ${status}`}`);
    this.status = status;
  }
}

export const savedToken = () => localStorage.getItem("istok.token");
export const saveToken = (token) => localStorage.setItem("istok.token", token);
export const dropToken = () => localStorage.removeItem("istok.token");

async function send(method, path, body, signal) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  // A header holds only ASCII. A real token passes unchanged; anything else pasted gets a plain 401.
  if (savedToken()) headers.Authorization = `Bearer ${savedToken().replace(/[^!-~]/g, "?")}`;
  let response;
  try {
    response = await fetch(`api/v1/${path}`, { method, headers, signal, body: body && JSON.stringify(body) });
  } catch {
    throw new ServiceError(0);
  }
  if (response.ok) return response;
  throw new ServiceError(response.status, (await response.json().catch(() => ({}))).detail);
}

export async function call(method, path, body) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

// Gives the stored answer; `onHtml` sees the checked text as it grows.
export async function ask(chatId, message, onHtml, signal) {
  const path = `chat/sessions/${chatId}/message?html=true`;
  const response = await send("POST", path, { ...message, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new ServiceError(0);
    const events = (unread + value).split("\n\n");
    unread = events.pop();
    for (const event of events) {
      const [, name, json] = event.match(/^event: (\w+)\ndata: (.*)$/s);
      const data = JSON.parse(json);
      if (name === "answer") return data;
      if (name === "error") throw new ServiceError(data.status, data.detail);
      onHtml(data.html);
    }
  }
}
