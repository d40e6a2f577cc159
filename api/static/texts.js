// Everything the page says, as [English, Russian].
const TEXTS = {
  chats: ["Chats", "Чаты"],
  newChat: ["New chat", "Новый чат"],
  older: ["Show older chats", "Показать более ранние"],
  deleteChat: ["Delete the chat", "Удалить чат"],
  confirmDelete: ["Delete this chat for good?", "Удалить этот чат навсегда?"],
  otherLanguage: ["Русский", "English"],
  theme: ["Light or dark", "Светлая или тёмная тема"],
  welcome: ["Ask your team's sources", "Спросите базу знаний команды"],
  promise: [
    "Every statement points at the lines it came from. When the sources are silent, Istok says so.",
    "Каждое утверждение ведёт к строкам, из которых оно взято. Если в источниках ответа нет, Istok так и скажет.",
  ],
  emptyBase: [
    "There is nothing to search yet. Add documents with: istok ingest PATH",
    "Искать пока негде. Добавьте документы командой: istok ingest ПУТЬ",
  ],
  mode: ["Mode", "Режим"],
  rag: ["Answer", "Ответ"],
  search: ["Search", "Поиск"],
  analysis: ["Analysis", "Анализ"],
  ragAbout: ["An answer with checked citations.", "Ответ с проверенными ссылками."],
  searchAbout: ["The best passages, with no language model.", "Лучшие фрагменты, без языковой модели."],
  analysisAbout: ["A report on the sources you choose.", "Обзор выбранных источников."],
  ragPrompt: ["Ask a question", "Задайте вопрос"],
  searchPrompt: ["What to find", "Что найти"],
  analysisPrompt: ["The topic of the report", "Тема обзора"],
  keys: [
    "Enter sends · Shift+Enter adds a line · / comes back here · Esc closes",
    "Enter — отправить · Shift+Enter — новая строка · / — к вопросу · Esc — закрыть",
  ],
  send: ["Send", "Отправить"],
  stop: ["Stop", "Остановить"],
  close: ["Close", "Закрыть"],
  done: ["Done", "Готово"],
  copy: ["Copy", "Копировать"],
  copied: ["Copied", "Скопировано"],
  copyAddress: ["Copy the address", "Копировать адрес"],
  working: ["Reading the sources…", "Читаю источники…"],
  sources: ["Sources", "Источники"],
  allSources: ["All sources", "Все источники"],
  pickerAbout: ["Questions stay within what you tick.", "Поиск пойдёт только по отмеченному."],
  expand: ["Show what is inside", "Показать содержимое"],
  more: ["Show more", "Показать ещё"],
  remove: ["Remove", "Убрать"],
  evidence: ["Evidence", "Фрагмент источника"],
  original: ["Open the original", "Открыть оригинал"],
  outdated: ["outdated", "устарело"],
  outdatedAbout: [
    "The document has changed or gone since. This is the text that the answer relied on.",
    "С тех пор документ изменён или удалён. Здесь текст, на который опирался ответ.",
  ],
  erased: [
    "This answer was erased together with its source.",
    "Этот ответ стёрт вместе с его источником.",
  ],
  removed: ["Taken out by the check", "Убрано проверкой"],
  page: ["page", "стр."],
  slide: ["slide", "слайд"],
  row: ["row", "строка"],
  signIn: ["Sign in", "Войти"],
  signOut: ["Sign out", "Выйти"],
  token: ["Access token", "Токен доступа"],
  tokenAbout: [
    "Paste your access token. Whoever runs Istok makes one with: istok token create NAME",
    "Вставьте токен доступа. Администратор создаёт его командой: istok token create ИМЯ",
  ],
  badToken: ["This token is unknown or revoked.", "Этот токен неизвестен или отозван."],
  offline: ["The service cannot be reached. Try again.", "Сервис не отвечает. Попробуйте ещё раз."],
  failed: ["That did not work.", "Не получилось."],
  busy: ["The service is busy. Try again in a moment.", "Сервис занят. Повторите чуть позже."],
  noChat: ["There is no such chat.", "Такого чата нет."],
};

let language = localStorage.getItem("istok.language") ?? (navigator.language.startsWith("ru") ? "ru" : "en");

export const say = (key) => TEXTS[key][language === "ru" ? 1 : 0];

export function switchLanguage() {
  language = language === "ru" ? "en" : "ru";
  localStorage.setItem("istok.language", language);
}

export function translatePage() {
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = say(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", say(node.dataset.label));
    if (node.matches("button")) node.title = say(node.dataset.label);
  }
}
