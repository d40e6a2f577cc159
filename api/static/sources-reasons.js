// Why a file was skipped or not read. The base stores the reason in English; this is its Russian catalogue.
import { element } from "./dom.js";
import { currentLanguage } from "./texts.js";

// As in gettext, the key is the message in the source code. `{}` stands for a value, which is carried over.
const RUSSIAN = {
  binary: "двоичный файл или архив",
  empty: "пустой файл",
  "unsupported format": "формат не поддерживается",
  gitignore: "исключён в .gitignore",
  "version control": "служебные файлы системы контроля версий",
  dependencies: "зависимости",
  cache: "кеш",
  "system file": "системный файл",
  "temporary file": "временный файл",
  "env file": "файл с переменными окружения",
  "private key": "закрытый ключ",
  credentials: "файл с паролями",
  "lock file": "lock-файл",
  "source map": "source map",
  drawing: "рисунок",
  link: "ссылка",
  "not a regular file": "не обычный файл",
  "knowledge base": "папка самого Istok",
  purged: "копия стёртого файла",
  submodule: "подмодуль git",
  "Git LFS pointer": "указатель Git LFS",
  "empty repository": "пустой репозиторий",
  "no such ref": "нет такой ветки или тега",
  "awaits deletion": "ожидает удаления",
  "moved to another group": "перенесён в другую группу",
  "closed to GITLAB_TOKEN": "недоступен с GITLAB_TOKEN",
  "view restriction": "ограничен просмотр",
  "gone from GitLab": "исчез из GitLab",
  "replaced by another project": "заменён другим проектом",

  "the file is too large: the limit is {} MB (ISTOK_MAX_FILE_MB)": "файл слишком большой: предел — {} МБ (ISTOK_MAX_FILE_MB)",
  "it is over the limit of {} MB (ISTOK_MAX_FILE_MB)": "больше предела в {} МБ (ISTOK_MAX_FILE_MB)",
  "it unpacks to {} MB, over the limit of {} MB (ISTOK_MAX_UNPACKED_MB)": "в распакованном виде занимает {} МБ, а предел — {} МБ (ISTOK_MAX_UNPACKED_MB)",
  "There is no room for it. {}": "Файл не поместился. {}",
  "The disk that holds {} is full. {}": "Диск с папкой {} заполнен. {}",
  "Free some disk space and try again.": "Освободите место и повторите.",
  "the file is encrypted: save a copy without the password": "файл зашифрован: сохраните копию без пароля",
  "the message is encrypted: save a decrypted copy": "письмо зашифровано: сохраните расшифрованную копию",
  "the book is locked with DRM": "книга защищена DRM",
  "the PDF is damaged or cut short": "PDF повреждён или обрезан",
  "the file is cut short: its end is missing": "файл обрезан: нет его конца",
  "the file is damaged, or is no {} file": "файл повреждён, или это не {}",
  "the file is damaged, or is no {} file ({})": "файл повреждён, или это не {} ({})",
  "the file is damaged or of an unsupported kind ({})": "файл повреждён, или его вид не поддерживается ({})",
  "it is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`": "это указатель Git LFS, а не сам файл: скачайте его командой `git lfs pull`",
  "reading timed out after {} s (ISTOK_FILE_TIMEOUT)": "чтение не уложилось в {} с (ISTOK_FILE_TIMEOUT)",
  "reading it needs too much memory: split the file, or raise ISTOK_MAX_UNPACKED_MB": "для чтения нужно слишком много памяти: разделите файл или увеличьте ISTOK_MAX_UNPACKED_MB",
  "the reader crashed on this file ({})": "программа чтения аварийно завершилась на этом файле ({})",
  "the reader failed on this file ({})": "программа чтения не справилась с этим файлом ({})",
  "reading {} needs LibreOffice: install it, or save the file as .{}": "для чтения {} нужен LibreOffice: установите его или сохраните файл как .{}",
  "reading .doc needs a converter: install antiword or LibreOffice": "для чтения .doc нужен конвертер: установите antiword или LibreOffice",
  "LibreOffice could not convert it": "LibreOffice не смог его преобразовать",
  "LibreOffice, if installed, may read it": "возможно, его прочтёт LibreOffice, если его установить",
  "pictures were not read ({}): {}": "картинки не прочитаны ({}): {}",
  "this {} object cannot be read: save it as a file of its own": "встроенный объект {} не читается: сохраните его отдельным файлом",
  "an inserted file was not read": "не прочитан вставленный файл",
  "sheet {} has formulas with no saved result ({}): open the file in a spreadsheet program and save it":
    "на листе {} есть формулы без сохранённого результата ({}): откройте файл в редакторе таблиц и сохраните",
  "page {}": "стр. {}",
  "pages {}": "стр. {}",
  "scanned, with no text layer": "скан без текстового слоя",
  "the text layer is garbled": "текстовый слой испорчен",
  "install Tesseract with Russian and English ({})": "установите Tesseract с русским и английским языками ({})",
  "OCR found no legible text": "разборчивый текст не распознан",
  "OCR ran out of time, raise ISTOK_FILE_TIMEOUT": "на распознавание не хватило времени, увеличьте ISTOK_FILE_TIMEOUT",
  "archives are nested more than {} deep": "глубина вложенных архивов больше {}",
  "it cannot be unpacked ({})": "не удаётся распаковать ({})",
  "attachment {} holds a private key and is left out": "вложение {} содержит закрытый ключ и пропущено",
  "the diagram is damaged: save it again from draw.io": "схема повреждена: сохраните её заново в draw.io",
  "the notebook is not valid JSON at line {}: mend it, or save it again from Jupyter": "в строке {} блокнота ошибка JSON: исправьте её или сохраните блокнот заново",
  "not a Jupyter notebook: its cells are missing or malformed": "это не блокнот Jupyter: ячеек нет, или они повреждены",
  "the Telegram export is cut short or damaged at line {}: export the chat again": "выгрузка Telegram обрезана или повреждена в строке {}: выгрузите чат заново",
  "the Slack export's {}.json is damaged: export it again": "в выгрузке Slack повреждён {}.json: выгрузите её заново",
  "days left out because they are damaged": "пропущены повреждённые дни",
  "messages left out because they are not in Telegram's form": "пропущены сообщения не в формате Telegram",
  "lines left out because they are not in Mattermost's form": "пропущены строки не в формате Mattermost",

  "the file cannot be read": "файл не читается",
  "the folder cannot be read": "папка не читается",
  "{} is missing: is its disk mounted? {}": "Нет {}: подключён ли диск? {}",
  "the folder is empty and is not the one indexed before: is it mounted? {}": "папка пуста, и это не та папка, что была прочитана: подключён ли диск? {}",
  "Nothing was removed; if it is gone for good, run `istok forget` on it.": "Ничего не удалено. Если источника больше нет, удалите его.",
  "the server refused the fetch": "сервер отказал в загрузке",
  "the server shows no repository at this address": "по этому адресу нет репозитория",
  "check the address, and that `git ls-remote` reads it for this user without asking anything":
    "проверьте адрес и то, что `git ls-remote` читает его от имени этого пользователя, ничего не спрашивая",
  "ssh does not trust the server's key: connect to it once by hand, to check it": "ssh не доверяет ключу сервера: один раз подключитесь к нему вручную и проверьте ключ",
  "{} has no branch, tag or commit named {}": "в {} нет ветки, тега или коммита {}",
  "{} refused the credentials (401): {}": "{} не принял учётные данные (401): {}",
  "check that GITLAB_TOKEN is set, has not expired and has the read_api scope": "проверьте, что GITLAB_TOKEN задан, не просрочен и имеет право read_api",
  "check NEXTCLOUD_USER, and that NEXTCLOUD_PASSWORD is an app password": "проверьте NEXTCLOUD_USER и то, что NEXTCLOUD_PASSWORD — пароль приложения",
  "{} at {} cannot be reached: {}": "{} по адресу {} недоступен: {}",

  // How messages are joined.
  "{}; {}": "{}; {}",
  "{}: {}": "{}: {}",
};

const escaped = (part) => part.replace(/[.*+?^$()|[\]\\{}]/g, "\\$&");
const MESSAGES = Object.entries(RUSSIAN).map(([english, russian]) => [new RegExp(`^${english.split("{}").map(escaped).join("(.+?)")}$`), russian]);

function inRussian(reason) {
  for (const [message, russian] of MESSAGES) {
    const values = reason.match(message)?.slice(1);
    // A value may be a reason itself, as that of a file in an archive is.
    if (values) return russian.replace(/\{\}/g, () => inRussian(values.shift()));
  }
  return reason;
}

// What stands in backticks is a command or a setting.
export function reasonNodes(reason) {
  const shown = currentLanguage() === "ru" ? inRussian(reason) : reason;
  return shown.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}
