"""Settings, read from the environment and from `.env` in the working folder, and lengths of time."""

import os
import re
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from dotenv.parser import parse_stream
from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from istok.config.errors import SettingsError, UsageError

Style = Literal["engineering", "concise"]

ENV_FILE = ".env"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _web_address(value: str | None) -> str | None:
    with suppress(ValueError):
        parts = urlsplit(value or "")
        if value is None or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return value and value.rstrip("/")
    raise ValueError("it must be an http:// or https:// address")


def _postgres_address(value: str | None) -> str | None:
    if value and not value.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise ValueError("it must look like postgresql://user:password@host/database")
    return value


def _readers(value: str) -> str:
    for entry in filter(None, map(str.strip, value.split(","))):
        if not re.fullmatch(r"everyone|(group|subject):\S.*", entry):
            raise ValueError(f"{entry!r} is none of everyone, group:NAME and subject:ID")
        # Docker's --env-file keeps a line's comment as a part of its value.
        if " #" in entry:
            raise ValueError(f"{entry!r} ends in a comment, which needs a line of its own")
        # A group's name may hold spaces.
        if re.search(r"\s(group|subject):", entry):
            raise ValueError(f"{entry!r} needs a comma between its parts")
    return value


def _folder(value: Path) -> Path:
    try:
        folder = value.expanduser().resolve()
        is_file = folder.exists() and not folder.is_dir()
    except (OSError, RuntimeError):
        raise ValueError(f"the path {value} cannot be resolved") from None
    if is_file:
        raise ValueError(f"{folder} is a file, and a folder is needed")
    return folder


Address = Annotated[str | None, AfterValidator(_web_address)]
Folder = Annotated[Path, AfterValidator(_folder)]
Secret = Annotated[str | None, Field(repr=False)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)]


class Settings(BaseSettings):
    """Every setting, under the name of its environment variable. docs/settings.md explains each."""

    model_config = SettingsConfigDict(
        env_file=ENV_FILE,
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
        str_strip_whitespace=True,
    )

    ISTOK_HOME: Folder = Field(default_factory=lambda: user_data_path("istok"))
    ISTOK_CACHE: Folder = Field(default_factory=lambda: user_cache_path("istok"))
    ISTOK_STYLE: Style = "engineering"
    ISTOK_LOG_LEVEL: LogLevel = "WARNING"

    GOOGLE_API_KEY: Secret = None
    GEMINI_MODEL_SMART: str = "gemini-3.5-flash"
    GOOGLE_GEMINI_BASE_URL: Address = None
    OPENAI_API_KEY: Secret = None
    OPENAI_MODEL: str = "gpt-5.4-mini"
    OPENAI_BASE_URL: Address = None
    ISTOK_MODEL: str | None = None
    ISTOK_MODEL_TIMEOUT: float = Field(default=120, gt=0)
    ISTOK_QUESTION_TIMEOUT: float = Field(default=300, gt=0)
    ISTOK_MAX_OUTPUT_TOKENS: int | None = Field(default=None, gt=0)
    ISTOK_CHECK: Literal["review", "local"] = "review"
    ISTOK_CHECK_MODEL: str | None = None
    ISTOK_EXTRA_SEARCHES: int = Field(default=6, ge=0, le=12)
    ISTOK_SHORT_NOTE_CHUNKS: int = Field(default=5, ge=1, le=5)

    ISTOK_EMBEDDER: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ISTOK_RERANKER: str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

    ISTOK_MAX_FILE_MB: float = Field(default=200, gt=0)
    ISTOK_MAX_UNPACKED_MB: float = Field(default=1000, gt=0)
    ISTOK_FILE_TIMEOUT: float = Field(default=600, gt=0)
    ISTOK_MASK_SECRETS: bool = True
    ISTOK_PRIVATE_CHATS: bool = False
    ISTOK_HISTORY_COMMITS: int = Field(default=2000, ge=0)

    ISTOK_DATABASE_URL: Annotated[Secret, AfterValidator(_postgres_address)] = None
    ISTOK_CHROMA_URL: Address = None
    ISTOK_MAX_CONCURRENT: int = Field(default=64, gt=0)
    ISTOK_RATE_LIMIT: int | None = Field(default=None, gt=0)

    ISTOK_PUBLIC_URL: Address = None
    ISTOK_OIDC_ISSUER: Address = None
    ISTOK_OIDC_CLIENT_ID: str | None = None
    ISTOK_OIDC_CLIENT_SECRET: Secret = None
    ISTOK_RIGHTS_MINUTES: float = Field(default=10, gt=0, le=15)
    ISTOK_OTHER_SOURCES: Annotated[str, AfterValidator(_readers)] = ""
    ISTOK_ADMINS: Annotated[str, AfterValidator(_readers)] = ""

    GITLAB_URL: Address = None
    GITLAB_TOKEN: Secret = None
    GITLAB_WEBHOOK_SECRET: Secret = None
    NEXTCLOUD_URL: Address = None
    NEXTCLOUD_USER: str | None = None
    NEXTCLOUD_PASSWORD: Secret = None
    CONFLUENCE_URL: Address = None
    CONFLUENCE_USER: str | None = None
    CONFLUENCE_TOKEN: Secret = None

    @property
    def has_sign_in(self) -> bool:
        """Any one of these counts, so that a setting left out cannot leave the service open."""
        return bool(self.ISTOK_OIDC_ISSUER or self.ISTOK_OIDC_CLIENT_ID or self.ISTOK_OIDC_CLIENT_SECRET)

    def _secrets(self) -> list[str]:
        found = [self.GOOGLE_API_KEY, self.OPENAI_API_KEY, self.GITLAB_TOKEN, self.NEXTCLOUD_PASSWORD]
        found += [self.GITLAB_WEBHOOK_SECRET, self.ISTOK_OIDC_CLIENT_SECRET, self.CONFLUENCE_TOKEN]
        for value in self.__dict__.values():
            if isinstance(value, str) and "://" in value and "@" in value:
                password = value.split("://", 1)[1].rpartition("@")[0].partition(":")[2]
                found += [password, unquote(password)]
        return [secret for secret in found if secret]


def current_settings() -> Settings:
    """The settings as the environment and `.env` give them now; parsed again only when those change."""
    try:
        stat = Path(ENV_FILE).stat()
        env_file = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
    except OSError:
        env_file = None
    return _load((env_file, *(os.environ.get(name) for name in Settings.model_fields)))


@lru_cache(maxsize=1)
def _load(_inputs: tuple[Any, ...]) -> Settings:
    try:
        _check_env_file()
        return Settings()
    except OSError as error:
        raise SettingsError(
            f"{Path(ENV_FILE).absolute()} cannot be read: {(error.strerror or str(error)).lower()}. "
            "Make it readable, or run Istok in another folder."
        ) from None
    except UnicodeDecodeError:
        raise SettingsError(f"{ENV_FILE} is not UTF-8 text: save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise SettingsError(
            f"Bad setting {first['loc'][0]}: {reason[0].lower()}{reason[1:]}. "
            f"Fix it in the environment or {ENV_FILE}."
        ) from None


def _check_env_file() -> None:
    """python-dotenv passes over what it cannot parse, so a default would silently take a setting's place."""
    if not Path(ENV_FILE).is_file():
        return
    with Path(ENV_FILE).open(encoding="utf-8-sig") as file:
        for statement in parse_stream(file):
            # An unclosed quote runs on to the next quote, and takes in the settings on its way.
            later_lines = (statement.value or "").split("\n")[1:]
            names = {line.partition("=")[0].removeprefix("export ").strip() for line in later_lines}
            is_ours = (statement.key or "").upper() in Settings.model_fields
            if statement.error or (is_ours and later_lines) or names & Settings.model_fields.keys():
                text = statement.original.string
                line = statement.original.line + text[: len(text) - len(text.lstrip())].count("\n")
                # The line is not shown, as it may hold a secret.
                raise SettingsError(
                    f"Line {line} of {Path(ENV_FILE).absolute()} is not NAME=value, or has an unclosed "
                    "quote. Mend it, or put # before it."
                )


def parse_duration(text: str) -> timedelta:
    # Five digits of weeks still fit the calendar, forwards and back.
    if parts := re.fullmatch(r"([1-9][0-9]{0,4})([smhdw])", text.strip()):
        return timedelta(**{_UNITS[parts[2]]: int(parts[1])})
    advice = "Give a whole number from 1 to 99999 and one of s, m, h, d or w, such as 15m or 90d."
    raise UsageError(f"{text!r} is not a length of time. {advice}")
