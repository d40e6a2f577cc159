// What the Sources view and the empty page say, as [English, Russian]. `{name}` is filled in by `text`.
import { element } from "./dom.js";
import { currentLanguage, sayIn, worded } from "./texts.js";

const TEXTS = {
  start: ["Give Istok something to read", "Добавьте первые источники"],
  startAbout: ["You can ask as soon as the first files are read.", "Спрашивать можно, как только прочитаны первые файлы."],
  nothingToRead: [
    "There are no documents that you may read. Ask an administrator to add some, or to give you access.",
    "Доступных вам документов нет. Попросите администратора добавить их или открыть вам доступ.",
  ],
  canAsk: ["You can ask now.", "Уже можно спрашивать."],
  addMore: ["Add more sources", "Добавить ещё источники"],
  drop: ["Drop files or a folder here", "Перетащите сюда файлы или папку"],
  upload: ["Upload files", "Загрузите файлы"],
  dropAbout: ["PDF, Word, Excel, Markdown, code, chat exports", "PDF, Word, Excel, Markdown, код, выгрузки чатов"],
  chooseFiles: ["Choose files", "Выбрать файлы"],
  chooseFolder: ["Choose a folder", "Выбрать папку"],
  address: ["Paste an address", "Вставьте адрес"],
  addressAbout: [
    "A git repository, gitlab://group, confluence://SPACE, nextcloud://folder or a folder on the server. Passwords go in Istok's settings, never here.",
    "Git-репозиторий, gitlab://группа, confluence://ПРОСТРАНСТВО, nextcloud://папка или папка на сервере. Пароли задаются в настройках Istok, а не здесь.",
  ],
  add: ["Add", "Добавить"],
  tryExample: ["Just looking?", "Хотите сначала попробовать?"],
  exampleAbout: ["A small shop's services, runbooks and chat.", "Сервисы, инструкции и чат небольшого магазина."],
  loadExample: ["Load the example", "Загрузить пример"],
  example: ["Example base", "Пример базы"],
  uploads: ["Uploaded files", "Загруженные файлы"],
  uploading: ["Uploading files: {done} of {total}", "Загружаю файлы: {done} из {total}"],
  tooLarge: ["Not uploaded, as the limit is {limit} MB a file: {names}", "Не загружено, так как предел — {limit} МБ на файл: {names}"],
  noFiles: ["There are no files in it.", "Здесь нет файлов."],
  replaceTitle: ["Replace what is already uploaded?", "Заменить уже загруженное?"],
  replace: ["Replace", "Заменить"],
  keep: ["Keep the old", "Оставить прежнее"],
  andMore: ["and {count} more", "и ещё {count}"],

  every: ["Sources are synced every {interval}", "Источники обновляются раз в {interval}"],
  documents: ["Documents: {count}", "Документов: {count}"],
  last: ["Last synced:", "Последнее обновление:"],
  synced: ["Synced", "Обновлён"],
  troubled: ["Synced, with problems", "Обновлён с ошибками"],
  empty: ["Nothing to search", "Нет документов"],
  failed: ["Sync failed", "Ошибка обновления"],
  held: ["Awaits confirmation", "Нужно подтверждение"],
  unfinished: ["Not finished", "Не завершено"],
  waiting: ["Waiting", "В очереди"],
  running: ["Syncing", "Обновляется"],
  leaving: ["Being removed", "Удаляется"],
  Listing: ["Looking for files", "Ищу файлы"],
  Reading: ["Reading files", "Читаю файлы"],
  "Reading history": ["Reading the commits", "Читаю историю коммитов"],
  Embedding: ["Preparing the search by meaning", "Готовлю поиск по смыслу"],
  working: ["Working", "Идёт обработка"],
  of: ["{done} of {total}", "{done} из {total}"],
  sync: ["Sync", "Обновить"],
  retry: ["Try again", "Повторить"],
  remove: ["Remove", "Удалить"],
  removeFile: ["Remove {name}", "Удалить {name}"],
  cancel: ["Cancel", "Отмена"],
  removeTitle: ["Remove {name}?", "Удалить «{name}»?"],
  removeAbout: ["Its documents leave the search. The originals stay as they are.", "Его документы исчезнут из поиска. Оригиналы останутся на месте."],
  removeUpload: [
    "It leaves the search and is deleted from the server, with any answers to gaps that are kept in it.",
    "Это исчезнет из поиска и будет удалено с сервера вместе с ответами на пробелы, которые там хранятся.",
  ],
  confirmLoss: ["Confirm the deletion", "Подтвердить удаление"],
  lossTitle: ["Are the files of {name} gone for good?", "Файлы из «{name}» удалены насовсем?"],
  lossAbout: ["The documents that are missing there leave the search.", "Документы, которых там больше нет, исчезнут из поиска."],
  files: ["Files", "Файлы"],
  problems: ["Not read, or read in part: {count}", "Не прочитано или прочитано частично: {count}"],
  skipped: ["Skipped: {count}", "Пропущено: {count}"],
  privateFiles: ["Files of private chats, which are not named: {count}", "Файлы личных чатов, имена не показываются: {count}"],
  more: ["Show more", "Показать ещё"],
  details: ["Details", "Технические подробности"],
  ask: ["An administrator can mend it.", "Исправить это может администратор."],
};

// By the `cause` of a source's failure.
const CAUSES = {
  credentials: [
    "The server refused access. Check the address, and the credentials in Istok's settings or in git's own.",
    "Сервер отказал в доступе. Проверьте адрес и учётные данные в настройках Istok или самого git.",
  ],
  missing: ["There is no such source, or it is closed to Istok. Check its address.", "Такого источника нет, или он закрыт для Istok. Проверьте адрес."],
  server: ["The server cannot be reached, or does not answer properly.", "Сервер недоступен или отвечает с ошибками."],
  settings: ["Its server is not set up in Istok's settings.", "Сервер этого источника не задан в настройках Istok."],
  partial: [
    "A part of the source could not be listed, so it may be out of date. Nothing was removed.",
    "Часть источника недоступна, поэтому он мог устареть. Ничего не удалено.",
  ],
  held: [
    "Many documents have vanished at once. They stay in search, in case a disk is just not mounted.",
    "Сразу пропало много документов. Они остаются в поиске: возможно, просто не подключён диск.",
  ],
  files: ["None of its files could be read.", "Не удалось прочитать ни одного файла."],
  vectors: [
    "The documents are found by their words, but the search by meaning could not be prepared.",
    "Документы находятся по словам, но подготовить поиск по смыслу не удалось.",
  ],
  disk: ["The service's disk is full. Free some space, or take the big files out of the source.", "На диске сервиса нет места. Освободите его или уберите из источника большие файлы."],
  crashed: ["The sync broke off several times. The service may be short of memory.", "Обновление несколько раз оборвалось. Возможно, сервису не хватает памяти."],
  other: ["The source could not be read. What was read before stays in search.", "Не удалось прочитать источник. Прочитанное раньше остаётся в поиске."],
};

export const number = (value, options) => value.toLocaleString(currentLanguage(), options);

export function wording(key, values = {}) {
  const [en, ru] = TEXTS[key].map((template) =>
    template.replace(/\{(\w+)\}/g, (_, name) => (typeof values[name] === "number" ? number(values[name]) : values[name])),
  );
  return { en, ru };
}

export const text = (key, values) => worded(wording(key, values));
export const said = (tag, key, properties) => sayIn(element(tag, properties), wording(key));
export const stageText = (stage) => text(stage in TEXTS ? stage : "working");

export function causeText(cause) {
  const [en, ru] = CAUSES[cause] ?? CAUSES.other;
  return worded({ en, ru });
}
