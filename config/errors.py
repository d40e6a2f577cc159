"""The errors that people see. Each message is one line that names the cause and what to do."""


class IstokError(Exception):
    """Show the message to the user, without a traceback."""


class UsageError(IstokError, ValueError):
    """The caller's input is wrong: a blank question, an unknown mode, a selection that matches nothing."""


class SettingsError(IstokError):
    """A setting has a value that cannot work."""


class ReadError(IstokError):
    """One file cannot be read."""


class SourceError(IstokError):
    """A folder, GitLab or Nextcloud cannot be listed or fetched."""


class StoreError(IstokError):
    """The database is down, full, locked or damaged."""


class ModelError(IstokError):
    """A model provider failed. `temporary` tells whether the same request may work later."""

    def __init__(self, message: str, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary
