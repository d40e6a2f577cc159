// Everything the page says, as [English, Russian].
const TEXTS = {
  menu: ["Menu", "Меню"],
  newChat: ["New chat", "Новый чат"],
  older: ["Show older chats", "Показать более ранние"],
  deleteChat: ["Delete the chat", "Удалить чат"],
  renameChat: ["Rename the chat", "Переименовать чат"],
  chatTitle: ["The chat's title", "Название чата"],
  searchChats: ["Find a chat", "Найти чат"],
  noChats: ["No chat has these words.", "Чатов с такими словами нет."],
  confirmDelete: ["Delete this chat for good?", "Удалить этот чат навсегда?"],
  otherLanguage: ["Русский", "English"],
  theme: ["Light or dark", "Светлая или тёмная тема"],
  welcome: ["Ask your team's sources", "Спросите базу знаний команды"],
  promise: [
    "Every statement points at the lines it came from. When the sources are silent, Istok says so.",
    "Каждое утверждение ведёт к строкам, из которых оно взято. Если в источниках ответа нет, Istok так и скажет.",
  ],
  mode: ["Mode", "Режим"],
  rag: ["Answer", "Ответ"],
  search: ["Search", "Поиск"],
  analysis: ["Analysis", "Анализ"],
  ragAbout: ["An answer with checked citations.", "Ответ с проверенными ссылками."],
  searchAbout: ["Passages by meaning, or exact matches, with no language model.", "Фрагменты по смыслу или точные совпадения, без языковой модели."],
  analysisAbout: ["A report on the sources you choose.", "Обзор выбранных источников."],
  ragPrompt: ["Ask a question", "Задайте вопрос"],
  searchPrompt: ["What to find", "Что найти"],
  exactPrompt: ["The exact text", "Точный текст"],
  regexPrompt: ["A regular expression", "Регулярное выражение"],
  matching: ["How to match", "Как искать"],
  meaning: ["By meaning", "По смыслу"],
  exact: ["Exact", "Точно"],
  regex: ["Regex", "Regex"],
  matchCase: ["Match case", "Учитывать регистр"],
  matchingLines: ["Matching lines", "Найдено строк"],
  noMatch: ["No line matches.", "Таких строк нет."],
  closeResults: ["Close the results", "Закрыть результаты"],
  back: ["Back", "Назад"],
  files: ["The source's files", "Файлы источника"],
  earlierLines: ["Show what comes before", "Показать предыдущую часть"],
  laterLines: ["Show what follows", "Показать продолжение"],
  definitions: ["Definitions", "Определения"],
  uses: ["Uses", "Использования"],
  closeSymbol: ["Close the list", "Закрыть список"],
  analysisPrompt: ["The topic of the report", "Тема обзора"],
  keys: [
    "Enter sends · Shift+Enter adds a line · / comes back here · Ctrl+Shift+O starts a chat",
    "Enter — отправить · Shift+Enter — новая строка · / — к вопросу · Ctrl+Shift+O — новый чат",
  ],
  seen: [
    "Administrators see refused and badly rated questions, and those they follow up, without your name.",
    "Вопросы без ответа или с плохой оценкой и те, что они уточняют, видны администраторам без вашего имени.",
  ],
  helpful: ["Helpful", "Полезно"],
  unhelpful: ["Not helpful", "Не помогло"],
  comment: ["Comment", "Комментарий"],
  whatWasWrong: ["What was wrong or missing?", "Что не так или чего не хватает?"],
  saveComment: ["Save the comment", "Сохранить комментарий"],
  withdrawRating: ["Withdraw the rating", "Отозвать оценку"],
  commentSeen: ["Administrators see it, without your name.", "Его увидят администраторы, без вашего имени."],
  send: ["Send", "Отправить"],
  stop: ["Stop", "Остановить"],
  close: ["Close", "Закрыть"],
  done: ["Done", "Готово"],
  copy: ["Copy", "Копировать"],
  copied: ["Copied", "Скопировано"],
  copyAddress: ["Copy the address", "Копировать адрес"],
  searching: ["Searching the sources…", "Ищу в источниках…"],
  writing: ["Writing the answer…", "Пишу ответ…"],
  checking: ["Checking it against the sources…", "Сверяю с источниками…"],
  review: ["Checked by code and a reviewing model", "Проверено кодом и моделью-рецензентом"],
  local: ["Checked by code only", "Проверено только кодом"],
  steps: ["Steps", "Шаги"],
  contacts: ["Whom to ask", "У кого спросить"],
  owner: ["owns", "отвечает за"],
  author: ["has changed", "автор изменений в"],
  diagram: ["Calls between services", "Вызовы между сервисами"],
  copyMermaid: ["Copy as Mermaid", "Копировать как Mermaid"],
  related: ["Places to look", "Где можно поискать"],
  onlyIn: ["Only in", "Только в"],
  seeHelp: ["Send /help to see what I can do and what the base holds.", "Отправьте /помощь, чтобы узнать, что я умею и что есть в базе."],
  readAs: ["The question was read as", "Вопрос понят так"],
  searchedOnly: ["Only these sources were searched:", "Искали только здесь:"],
  everywhere: ["Search all sources", "Искать во всех источниках"],
  interrupted: ["The answer was interrupted.", "Ответ был прерван."],
  elsewhere: ["The answer is still being written…", "Ответ ещё готовится…"],
  retry: ["Retry", "Повторить"],
  edit: ["Edit", "Изменить"],
  dismiss: ["Delete", "Удалить"],
  tooMany: [
    "At most 100 items can be ticked. Tick their folder instead.",
    "Отметить можно не больше 100 элементов. Отметьте вместо них папку.",
  ],
  sources: ["Sources", "Источники"],
  allSources: ["All sources", "Все источники"],
  noDocuments: ["There are no documents that you may read.", "Доступных вам документов нет."],
  pickerAbout: ["Questions stay within what you tick.", "Поиск пойдёт только по отмеченному."],
  expand: ["Show what is inside", "Показать содержимое"],
  more: ["Show more", "Показать ещё"],
  remove: ["Remove", "Убрать"],
  evidence: ["Evidence", "Фрагмент источника"],
  original: ["Open the original", "Открыть оригинал"],
  outdated: ["outdated", "устарело"],
  outdatedAbout: [
    "The document has changed or gone since. This is its text at the time of the answer.",
    "С тех пор документ изменён или удалён. Здесь его текст на момент ответа.",
  ],
  erased: [
    "This answer was erased together with its source.",
    "Этот ответ стёрт вместе с его источником.",
  ],
  withheld: [
    "This answer is hidden because it rests on a source that you cannot read now. It comes back with that source.",
    "Этот ответ скрыт: источник, на котором он основан, вам сейчас недоступен. Ответ появится снова вместе с ним.",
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
};

let language = localStorage.getItem("istok.language") ?? (navigator.language.startsWith("ru") ? "ru" : "en");

export const currentLanguage = () => language;

// A wording is { ru, en }, which is also how the service words its errors, warnings and removals.
export const wording = (key) => ({ en: TEXTS[key][0], ru: TEXTS[key][1] });
export const worded = (both) => (language === "ru" ? both.ru : both.en);
export const say = (key) => worded(wording(key));

// For a node that stays on the screen when the language is switched.
export function sayIn(node, { ru, en }) {
  Object.assign(node.dataset, { ru, en });
  node.textContent = worded({ ru, en });
  return node;
}

export function switchLanguage() {
  language = language === "ru" ? "en" : "ru";
  localStorage.setItem("istok.language", language);
  translatePage();
}

export function translatePage() {
  document.documentElement.lang = language;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = say(node.dataset.text);
  for (const node of document.querySelectorAll("[data-ru]")) node.textContent = worded(node.dataset);
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", say(node.dataset.label));
    if (node.matches("[type=search]")) node.placeholder = say(node.dataset.label);
    if (node.matches("button, label")) node.title = say(node.dataset.label);
  }
}
