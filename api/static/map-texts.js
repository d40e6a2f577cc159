// What the map says, in both languages.
import { worded } from "./texts.js";

export const TITLE = { en: "Service map", ru: "Карта сервисов" };

const TEXTS = {
  loading: { en: "Putting the map together…", ru: "Собираю карту…" },
  empty: { en: "No services on the map yet", ru: "На карте пока нет сервисов" },
  emptyAbout: {
    en: "Istok finds services in code, Dockerfiles, Compose files and Kubernetes manifests. The sources that you may read describe none. Ask whoever runs Istok for access, or add a repository:",
    ru: "Istok находит сервисы в коде, Dockerfile, файлах Compose и манифестах Kubernetes. В доступных вам источниках их нет. Попросите доступ у администратора или добавьте репозиторий:",
  },
  emptyCommand: { en: "istok ingest gitlab://GROUP", ru: "istok ingest gitlab://ГРУППА" },
  noCalls: { en: "No calls between these services are known.", ru: "Вызовы между этими сервисами неизвестны." },
  picture: {
    en: "Services and their calls. The arrow keys move the picture; plus and minus zoom it.",
    ru: "Сервисы и вызовы между ними. Стрелки двигают схему, плюс и минус меняют масштаб.",
  },
  zoomIn: { en: "Zoom in", ru: "Приблизить" },
  zoomOut: { en: "Zoom out", ru: "Отдалить" },
  fit: { en: "Fit", ru: "Целиком" },
  neighbours: { en: "Neighbours only", ru: "Только соседи" },
  find: { en: "Find a service", ru: "Найти сервис" },
  notFound: { en: "No service has such a name.", ru: "Сервиса с таким именем нет." },
  linked: { en: "In the picture", ru: "На схеме" },
  servers: { en: "Databases, brokers and monitoring", ru: "Базы, брокеры и мониторинг" },
  alone: { en: "With no known calls", ru: "Без известных вызовов" },
  legend: {
    en: "An arrow leads from a service to one that it calls, and a dashed arrow to one that consumes its messages. A dashed outline means that its code is not in the sources.",
    ru: "Стрелка ведёт от сервиса к тому, кого он вызывает, а штриховая — к тому, кто читает его сообщения. Пунктиром обведены те, чьего кода нет в источниках.",
  },
  back: { en: "Back to all services", ru: "Ко всем сервисам" },
  aliases: { en: "Other names", ru: "Другие имена" },
  calls: { en: "Calls", ru: "Вызывает" },
  callers: { en: "Called by", ru: "Его вызывают" },
  outside: { en: "Outside APIs", ru: "Внешние API" },
  publishes: { en: "Publishes", ru: "Публикует" },
  consumes: { en: "Consumes", ru: "Читает" },
  periodic: { en: "on a schedule", ru: "по расписанию" },
  handler: { en: "handler:", ru: "обработчик:" },
  gaps: { en: "Not known", ru: "Что неизвестно" },
  unparsedGap: { en: "This file could not be parsed.", ru: "Этот файл не удалось разобрать." },
  syntaxGap: { en: "A syntax error here may hide endpoints.", ru: "Из-за синтаксической ошибки здесь могут быть пропущены эндпоинты." },
  folderGap: { en: "These endpoints are left out as tests or vendored code.", ru: "Эти эндпоинты пропущены как тесты или чужой код." },
  publishesGap: { en: "It publishes to a topic whose name is not known.", ru: "Публикует в топик, имя которого неизвестно." },
  consumesGap: { en: "It consumes a topic whose name is not known.", ru: "Читает топик, имя которого неизвестно." },
  endpoints: { en: "Endpoints", ru: "Эндпоинты" },
  settings: { en: "Settings", ru: "Настройки" },
  tables: { en: "Tables", ru: "Таблицы" },
  declarations: { en: "Declared in", ru: "Где объявлен" },
  altered: { en: "altered", ru: "изменение" },
  // Questions that get a list from the map, with or without a model. The service's name stands for {}.
  endpointsQuestion: { en: "What endpoints does {} expose?", ru: "Какие эндпоинты есть в {}?" },
  settingsQuestion: { en: "What settings does {} have?", ru: "Какие настройки есть у {}?" },
  tablesQuestion: { en: "What tables does {} have?", ru: "Какие таблицы в базе {}?" },
  callsQuestion: { en: "What does {} depend on?", ru: "От чего зависит {}?" },
  callersQuestion: { en: "Who calls {}?", ru: "Кто вызывает {}?" },
};

export const text = (key, name = "") => worded(TEXTS[key]).split("{}").join(name);
