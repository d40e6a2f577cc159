"""Model providers: which one the settings choose, and how its SDK's client is set up."""

import logging
import math
import os
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Literal

import httpx
from dotenv import dotenv_values

from istok.config.environment import ENV_FILE, Settings
from istok.config.errors import SettingsError
from istok.rag.providers.network import align_environment, certificates

Kind = Literal["gemini", "openai", "litellm"]

# Ollama loads a model anew for each size of window, so there are few sizes.
_WINDOW_STEP = 16_384
# Russian takes about 2.5 characters a token, English and code more.
_CHARS_A_TOKEN = 2.5
_REPLY_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Provider:
    """A model at a provider, with the names of the settings to point at when it fails."""

    kind: Kind
    model: str
    model_setting: str
    key_setting: str
    address_setting: str
    key: str | None = field(default=None, repr=False)
    address: str | None = field(default=None, repr=False)
    # Seconds of silence that end an attempt.
    timeout: float = 120
    max_output_tokens: int | None = None

    def __str__(self) -> str:
        service = {"gemini": "Gemini", "openai": "OpenAI", "litellm": "LiteLLM"}[self.kind]
        if self.kind == "openai" and self.address:
            service = "OpenAI-compatible server"
        return f"{self.model} ({service})"

    def gemini_options(self, http: httpx.Client | httpx.AsyncClient) -> dict[str, Any]:
        # The SDK also makes clients that go unused, and each would load the certificates and parse NO_PROXY.
        unused = {"verify": certificates(), "trust_env": False}
        options = {
            "base_url": self.address,
            "httpx_client" if isinstance(http, httpx.Client) else "httpx_async_client": http,
            "client_args": unused,
            "async_client_args": {**unused, "ssl": certificates()},
            "timeout": int(self.timeout * 1000),
        }
        return {"vertexai": False, "api_key": self._sendable_key(), "http_options": options}

    def openai_options(self, http: httpx.Client | httpx.AsyncClient) -> dict[str, Any]:
        # The SDK insists on a key, which a local server does not need.
        return {
            "api_key": self._sendable_key() or "none",
            "base_url": self.address or "https://api.openai.com/v1",
            "http_client": http,
            "timeout": http.timeout,
            "max_retries": 0,
        }

    def litellm_options(self, prompt_chars: int = 0) -> dict[str, Any]:
        key = self._sendable_key() or ("none" if self.address else None)
        given: dict[str, Any] = {"api_key": key, "api_base": self.address, "timeout": self.timeout}
        # Ollama's default window is 4,096 tokens, and it cuts a longer prompt without a word.
        if prompt_chars and self.model.partition("/")[0] in ("ollama", "ollama_chat"):
            tokens = prompt_chars / _CHARS_A_TOKEN + (self.max_output_tokens or _REPLY_TOKENS)
            given["num_ctx"] = _WINDOW_STEP * math.ceil(tokens / _WINDOW_STEP)
        return {name: value for name, value in given.items() if value} | {"max_retries": 0}

    def _sendable_key(self) -> str | None:
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise SettingsError(
                f"Bad setting {self.key_setting}: it holds a line break or a non-Latin letter. Paste it anew."
            )
        return self.key


def chat_provider(settings: Settings) -> Provider | None:
    """The model that writes answers; None when answers are to be quoted."""
    if settings.ISTOK_MODEL:
        if settings.ISTOK_MODEL.lower() == "none":
            return None
        return provider_for("litellm", settings.ISTOK_MODEL, "ISTOK_MODEL", settings)
    if settings.GOOGLE_API_KEY:
        return provider_for("gemini", settings.GEMINI_MODEL_SMART, "GEMINI_MODEL_SMART", settings)
    if settings.OPENAI_API_KEY or settings.OPENAI_BASE_URL:
        return provider_for("openai", settings.OPENAI_MODEL, "OPENAI_MODEL", settings)
    return None


def provider_for(kind: Kind, model: str, model_setting: str, settings: Settings) -> Provider:
    vendor: str = kind
    if kind == "litellm":
        # LiteLLM takes a bare Gemini name for Vertex AI, and goes looking for cloud credentials.
        model = f"gemini/{model}" if model.startswith("gemini-") else model
        vendor = "openai" if model.startswith("gpt-") else model.partition("/")[0] if "/" in model else ""
    key = address = None
    if vendor == "gemini":
        key_setting, address_setting = "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"
        key, address = settings.GOOGLE_API_KEY, settings.GOOGLE_GEMINI_BASE_URL
        if address:
            # Google's SDK adds the API's version to the address, and LiteLLM expects it there.
            address = address.removesuffix("/v1beta") + ("/v1beta" if kind == "litellm" else "")
    elif vendor == "openai":
        key_setting, address_setting = "OPENAI_API_KEY", "OPENAI_BASE_URL"
        key, address = settings.OPENAI_API_KEY, settings.OPENAI_BASE_URL
    else:
        prefix = vendor.removesuffix("_chat").upper() or "<PROVIDER>"
        key_setting, address_setting = f"{prefix}_API_KEY", f"{prefix}_API_BASE"
    limits = (settings.ISTOK_MODEL_TIMEOUT, settings.ISTOK_MAX_OUTPUT_TOKENS)
    return Provider(kind, model, model_setting, key_setting, address_setting, key, address, *limits)


def load_litellm(provider: Provider) -> ModuleType:
    """LiteLLM, kept from fetching its price table and from printing to stdout."""
    # Its providers read their own variables, such as ANTHROPIC_API_KEY, and only from the environment.
    for name, value in dotenv_values(ENV_FILE, encoding="utf-8-sig").items():
        if value and name.upper() not in Settings.model_fields:
            os.environ.setdefault(name, value)
    align_environment(provider.address or os.environ.get(provider.address_setting))
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    os.environ.setdefault("ADK_SUPPRESS_GEMINI_LITELLM_WARNINGS", "true")
    import litellm

    litellm.suppress_debug_info = True
    # For embeddings it reads `max_retries=0` as "not given".
    litellm.DEFAULT_MAX_RETRIES = 0  # type: ignore[attr-defined]
    if "LITELLM_LOG" not in os.environ:
        # Its log has a handler of its own, which masks no key and which ADK points at stdout.
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
