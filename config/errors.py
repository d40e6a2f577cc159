"""The errors that people see. Each message is one line that names the cause and what to do."""

from istok.config.notices import Code, Notice, Wording


class IstokError(Exception):
    """Show the message to the user, without a traceback."""

    _default = Code.FAILED

    @property
    def wording(self) -> Wording:
        """What a chat user is told: the message's own wording (see `notices`), or else its class's."""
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
