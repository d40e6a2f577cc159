// What the service may not have: drafts, and questions that got no answer. It outlives a reload of this tab.
const KEY = "istok.unsent";

// `drafts` are { text, mode, sources } by chat; "" is the new chat.
// `attempts` are { chatId, content, mode, sources, after, failure }; `after` counts the messages before it.
export const unsent = { owner: null, drafts: {}, attempts: [] };

export function saveUnsent() {
  if (!unsent.owner) return;
  try {
    sessionStorage.setItem(KEY, JSON.stringify(unsent));
  } catch {
    // Megabytes of pasted text do not fit. They are still on the screen.
  }
}

export function forgetUnsent() {
  unsent.owner = null;
  sessionStorage.removeItem(KEY);
}

// False when the tab was last used by someone else, whose things are then dropped.
export function restoreUnsent(owner) {
  const saved = JSON.parse(sessionStorage.getItem(KEY)) ?? { owner };
  Object.assign(unsent, saved.owner === owner ? saved : { owner });
  saveUnsent();
  return saved.owner === owner;
}

export function saveDraft(chatId, changes) {
  unsent.drafts[chatId] = { ...draftOf(chatId), ...changes };
  saveUnsent();
}

export const draftOf = (chatId) => (Object.hasOwn(unsent.drafts, chatId) ? unsent.drafts[chatId] : {});

export function dropDraft(chatId) {
  delete unsent.drafts[chatId];
  saveUnsent();
}

export const attemptsIn = (chatId) => unsent.attempts.filter((attempt) => attempt.chatId === chatId);

export function dropAttempts(chatId, which) {
  unsent.attempts = unsent.attempts.filter((attempt) => attempt.chatId !== chatId || !which(attempt));
  saveUnsent();
}

// For a new chat that has got its id, or has lost it again.
export function moveUnsent(from, to) {
  for (const attempt of attemptsIn(from)) Object.assign(attempt, { chatId: to, after: 0 });
  const text = [draftOf(to).text, draftOf(from).text].filter(Boolean).join("\n");
  unsent.drafts[to] = { ...draftOf(from), ...draftOf(to), text };
  delete unsent.drafts[from];
  saveUnsent();
}
