"""The errors and warnings that people see: one line each, with a stable code, in Russian and English.

A message is a member of `Code`, or of a package's own `Messages`. Calling it gives a `Notice`:

    raise ModelError(Code.MODEL_TIMEOUT(f"{provider} timed out. Raise ISTOK_MODEL_TIMEOUT."))
    answer.warned([Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error}")])

The wording says what happened. The optional first argument is for whoever runs Istok, so it may name a
setting or a command: Python, the CLI and the log get that. A member's name is public: never rename one.
"""

from dataclasses import dataclass
from enum import Enum, unique
from typing import Literal

from pydantic import BaseModel


class Wording(BaseModel, frozen=True):
    """One message as a chat user reads it."""

    code: str
    ru: str
    en: str

    def text(self, language: Literal["ru", "en"]) -> str:
        return self.ru if language == "ru" else self.en


@dataclass(frozen=True, slots=True)
class Notice:
    # For whoever runs Istok.
    detail: str
    wording: Wording

    def __str__(self) -> str:
        return self.detail


class Messages(Enum):
    """Each value is the Russian and the English wording. `{name}` is filled from the call's keywords."""

    def __call__(self, detail: str = "", /, **values: object) -> Notice:
        ru, en = (template.format(**values) for template in self.value)
        return Notice(detail or en, Wording(code=self.name.lower(), ru=ru, en=en))


@unique
class Code(Messages):
    """The messages that several packages use."""

    # Errors that have no wording of their own get their class's.
    FAILED = (
        "В сервисе произошла ошибка. Причина записана в его журнале.",
        "The service failed. Its log has the cause.",
    )
    BAD_REQUEST = ("Запрос составлен неверно.", "The request is not valid.")
    BAD_SETTINGS = (
        "Сервис настроен неверно. Сообщите администратору: причина записана в журнале.",
        "The service is set up wrongly. Tell its administrator: the log has the cause.",
    )
    STORE_UNAVAILABLE = (
        "База данных недоступна. Повторите чуть позже.",
        "The database is unavailable. Try again shortly.",
    )
    MODEL_FAILED = (
        "Модель не смогла ответить. Если это повторится, сообщите администратору.",
        "The model could not answer. If this happens again, tell the administrator.",
    )
    MODEL_UNAVAILABLE = (
        "Модель сейчас недоступна. Повторите чуть позже.",
        "The model is unavailable at the moment. Try again shortly.",
    )

    # The question
    QUESTION_BLANK = (
        "Вопрос пуст. Напишите, что нужно узнать.",
        "The question is blank. Type what you want to know.",
    )
    QUESTION_TOO_LONG = (
        "Вопрос слишком длинный: символов в нём {length}, а можно не больше {limit}. Сократите его.",
        "The question has {length} characters, and the limit is {limit}. Shorten it.",
    )
    NOTHING_TO_SEARCH = (
        "Напишите, что искать: `{command} ТЕКСТ`.",
        "Say what to look for: `{command} TEXT`.",
    )
    ATTACHMENTS = (
        "Вложения не читаются. Чтобы спрашивать по файлу, добавьте его в базу: istok ingest ПУТЬ.",
        "Attachments are not read. To ask about a file, add it to the base: istok ingest PATH.",
    )
    TOO_MANY_SOURCES = (
        "Можно выбрать не больше {limit} источников. Выберите вместо них папку.",
        "At most {limit} sources can be chosen. Choose their folder instead.",
    )
    NO_SUCH_SOURCE = (
        "В базе нет документов из источника «{source}». Выберите другой источник.",
        "No indexed document matches the source “{source}”. Choose another source.",
    )

    # The service
    TOKEN_NEEDED = ("Нужен токен доступа.", "An access token is needed.")
    ADMIN_ONLY = ("Это доступно только администраторам.", "This is for administrators only.")
    TOKEN_INVALID = (
        "Этот токен неизвестен, отозван или просрочен.",
        "The token is unknown, revoked or expired.",
    )
    SIGN_IN_NEEDED = ("Нужно войти в Istok.", "You need to sign in to Istok.")
    RIGHTS_UNKNOWN = (
        "Сейчас не удаётся проверить ваши права, поэтому доступ закрыт. Повторите чуть позже.",
        "Your rights cannot be checked at the moment, so access is closed. Try again shortly.",
    )
    OTHER_SITE = (
        "Этот запрос пришёл не со страницы Istok. Её адрес: {address}",
        "This request did not come from Istok's own page, which is at {address}",
    )
    PAGE_ONLY = (
        "Своими токенами можно управлять только на странице Istok, войдя в него.",
        "You can manage your tokens only on Istok's page, after signing in.",
    )
    TOO_MANY_TOKENS = (
        "Действующих токенов может быть не больше {limit}. Отзовите ненужный.",
        "You may have at most {limit} tokens in force. Revoke one that you do not need.",
    )
    RATE_LIMITED = (
        "Слишком много вопросов: можно не больше {limit} в минуту. Повторите через {seconds} с.",
        "Too many questions: the limit is {limit} a minute. Try again in {seconds} s.",
    )
    LOCAL_ONLY = (
        "Пока нет токенов доступа, сервис отвечает только на той машине, где он запущен.",
        "Until there are access tokens, the service answers only on the machine where it runs.",
    )
    NOT_FOUND = ("Этого здесь нет.", "There is no such thing here.")
    NO_SUCH_CHAT = ("Такого чата нет.", "There is no such chat.")
    NO_SUCH_PASSAGE = ("Этого фрагмента больше нет в базе.", "This passage is no longer in the base.")
    NO_SUCH_GAP = (
        "Этот пробел уже закрыт или изменился. Обновите страницу.",
        "This gap is closed already, or has changed. Load the list again.",
    )
    REQUEST_TOO_LARGE = (
        "Запрос больше {limit} КБ. Сократите его.",
        "The request is over {limit} KB. Shorten it.",
    )
    UPLOAD_TOO_LARGE = (
        "За один раз можно загрузить не больше {limit:g} МБ.",
        "At most {limit:g} MB can be uploaded at a time.",
    )
    BUSY = ("Сервис занят. Повторите чуть позже.", "The service is busy. Try again shortly.")
    SOURCE_PURGED = (
        "Источник этого ответа только что стёрли из базы. Спросите ещё раз.",
        "A source of this answer has just been erased from the base. Ask again.",
    )
    INTERRUPTED = ("Ответ был прерван.", "The answer was interrupted.")

    # Retrieval
    KEYWORDS_ONLY = (
        "Поиск по смыслу сейчас не работает, поэтому искали только по словам.",
        "Search by meaning is not working at the moment, so only keywords were used.",
    )
    PARTLY_INDEXED = (
        "Часть документов ещё индексируется, поэтому в них искали только по словам.",
        "Some documents are still being indexed, so they were searched by keyword only.",
    )
    ROUGH_RANKING = (
        "Точное ранжирование сейчас не работает, поэтому ответ может быть хуже обычного.",
        "Precise ranking is not working at the moment, so the answer may be worse than usual.",
    )
    EMPTY_BASE = (
        "База знаний пуста. Добавьте документы на странице «Источники» или командой istok ingest ПУТЬ.",
        "The knowledge base is empty. Add documents under Sources on the page, or with istok ingest PATH.",
    )

    # Models
    MODEL_TIMEOUT = ("Модель не ответила вовремя.", "The model did not answer in time.")
    QUESTION_TIMEOUT = (
        "Ответ не удалось получить за {seconds} с. Повторите вопрос.",
        "No answer came within {seconds} s. Ask again.",
    )
    MODEL_BUSY = (
        "К модели сейчас слишком много запросов. Повторите чуть позже.",
        "The model has too many requests at the moment. Try again shortly.",
    )
    MODEL_NO_QUOTA = (
        "У модели закончилась оплаченная квота. Сообщите администратору.",
        "The model's paid quota has run out. Tell the administrator.",
    )
    MODEL_REGION = (
        "Провайдер модели не работает в этом регионе. Сообщите администратору.",
        "The model's provider does not serve this region. Tell the administrator.",
    )
    MODEL_KEY = (
        "Провайдер модели не принял ключ. Сообщите администратору.",
        "The model's provider did not accept the key. Tell the administrator.",
    )
    PROMPT_CUT = (
        "Модель прочла только часть найденных фрагментов: у неё слишком маленькое окно контекста.",
        "The model read only a part of the passages: its context window is too small.",
    )
    REPLY_TOO_LONG = (
        "Ответ модели не поместился в лимит длины. Задайте более узкий вопрос.",
        "The model's reply ran past its length limit. Ask a narrower question.",
    )
    REPLY_BLOCKED = (
        "Провайдер модели заблокировал ответ. Сформулируйте вопрос иначе.",
        "The model's provider blocked the reply. Reword the question.",
    )
    REPLY_EMPTY = (
        "Модель прислала пустой ответ. Повторите вопрос.",
        "The model's reply was empty. Ask again.",
    )
    REPLY_BROKE_OFF = ("Модель прервалась на середине ответа.", "The model broke off in mid-reply.")

    # The check: its warnings, and its reasons for a removal
    NOT_IN_SOURCES = ("в указанных источниках нет {what}", "{what} is not in the cited sources")
    NOT_SUPPORTED = ("источники этого не говорят", "the sources do not say this")
    CONTRADICTED = ("источники говорят иное", "the sources say otherwise")
    NO_SUCH_LINES = (
        "проверяющая модель не указала строк, которые это подтверждают",
        "the reviewer named no real lines that support it",
    )
    IMAGE = ("в ответе не бывает изображений", "an answer shows no images")
    TOO_LONG_TO_CHECK = ("это слишком длинно для проверки", "it is too long to check")
    CUT_OFF_CLAIM = ("на этом месте ответ модели оборвался", "the reply was cut off in the middle of it")
    DRAFT_TOO_LONG = (
        "Ответ модели слишком длинный, поэтому его конец не проверен и не показан.",
        "The model's reply is too long, so its end was neither checked nor shown.",
    )
    LEFT_OUT = (
        "Часть ответа модели пропущена: источники её не подтверждают.",
        "Part of the model's reply was left out, because the sources do not support it.",
    )
    QUOTED_INSTEAD = (
        "Источники не подтвердили ничего из ответа модели, поэтому вместо него приведены цитаты.",
        "Nothing in the model's reply could be confirmed by the sources, so the sources are quoted instead.",
    )
    NOTHING_CONFIRMED = (
        "Источники не подтвердили ничего из ответа модели.",
        "Nothing in the model's reply could be confirmed by the sources.",
    )
    REVIEW_FAILED = (
        "Проверить ответ модели не удалось, поэтому вместо него приведены цитаты.",
        "The model's reply could not be reviewed, so the sources are quoted instead.",
    )
    REVIEW_BROKE_OFF = (
        "Проверка прервалась, поэтому показано только проверенное начало ответа.",
        "The review broke off, so only the start of the answer, which has passed it, is shown.",
    )
    RAN_OUT = (
        "Поиск остановлен: шаги или время закончились. В источниках может быть больше.",
        "The search ran out of rounds or time, so the sources may hold more.",
    )
    REPORT_STOPPED = (
        "Отчёт оборван: не все его разделы удалось написать.",
        "The report stops short: not all of its sections could be written.",
    )


class IstokError(Exception):
    """Show the message to the user, without a traceback."""

    _default = Code.FAILED

    @property
    def wording(self) -> Wording:
        """What a chat user is told: the message's own wording, or else its class's."""
        message = self.args[0] if self.args else None
        return (message if isinstance(message, Notice) else self._default()).wording


class UsageError(IstokError, ValueError):
    """The caller's input is wrong: a blank question, an unknown mode, a selection that matches nothing."""

    _default = Code.BAD_REQUEST


class SettingsError(IstokError):
    """A setting has a value that cannot work."""

    _default = Code.BAD_SETTINGS


class ReadError(IstokError):
    """One file cannot be read."""


class SourceError(IstokError):
    """A folder, GitLab or Nextcloud cannot be listed or fetched."""


class StoreError(IstokError):
    """The database is down, full, locked or damaged."""

    _default = Code.STORE_UNAVAILABLE


class ModelError(IstokError):
    """A model provider failed. `temporary` tells whether the same request may work later."""

    def __init__(self, message: str | Notice, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary
        self._default = Code.MODEL_UNAVAILABLE if temporary else Code.MODEL_FAILED
