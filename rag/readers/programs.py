"""Running the outside programs that some formats need."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from istok.config.errors import ReadError

OCR_LANGUAGES = ("rus", "eng")
_LIBREOFFICE = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")


def installed_tools() -> str:
    """Changes when a file that could not be read in full is worth another try."""
    found = {"antiword": shutil.which("antiword"), "libreoffice": find_libreoffice()}
    return " ".join([*(f"tesseract-{code}" for code in ocr_languages()), *filter(found.get, found)])


def find_libreoffice() -> str | None:
    return next(filter(None, map(shutil.which, _LIBREOFFICE)), None)


def ocr_languages() -> list[str]:
    """Those of Russian and English that Tesseract can read here; none if it is not installed."""
    try:
        listed = run_program(["tesseract", "--list-langs"], seconds=60).decode(errors="replace").split()
    except ReadError:
        return []
    return [language for language in OCR_LANGUAGES if language in listed]


def run_program(command: Sequence[str], seconds: float, data: bytes = b"") -> bytes:
    """What the program prints. Raises ReadError with its last words if it fails."""
    name = Path(command[0]).name
    # Tesseract's own threads slow it down; pages run side by side instead.
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=seconds, env=environment)
    except subprocess.TimeoutExpired:
        raise ReadError(f"{name} timed out after {seconds:g} s (ISTOK_FILE_TIMEOUT)") from None
    except OSError as error:
        raise ReadError(f"{name} could not start: {error.strerror}") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:150]
        raise ReadError(f"{name} failed: {last_words or f'exit status {done.returncode}'}")
    return done.stdout
