"""The sources that Istok keeps in ISTOK_HOME itself: uploaded files with notes, and the example base."""

import dataclasses
import io
import os
import shutil
import tempfile
import threading
import time
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from istok.config import Settings
from istok.config.errors import Messages, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.store.database import read_fact, write_error, write_fact
from istok.rag.store.documents.jobs import Job, load_jobs, queue_job
from istok.rag.store.documents.origins import load_origins, save_origins

_EXAMPLE = Path(__file__).parents[2] / "examples" / "kb"
# The usual limits of file systems, less room for the folder's own path.
_LONGEST_NAME_BYTES = 255
_LONGEST_PATH_BYTES = 800
_TITLE_CHARS = 80
_INCOMING = ".istok-incoming-"
# A service that is killed while it copies an upload leaves the copy behind.
_ABANDONED_SECONDS = 600
# A property of the base: where the uploads were when they were last written or read.
_ROOT = "uploads_root"

_storing = threading.Lock()


class UploadMessage(Messages):
    BAD_FILE_NAME = (
        "Файл с именем «{name}» сохранить нельзя. Переименуйте его.",
        "A file cannot be stored under the name “{name}”. Rename it.",
    )
    FILE_EXISTS = ("Уже загружено: {names}.", "Already uploaded: {names}.")
    BEING_REMOVED = (
        "Файл «{name}» сейчас удаляется. Загрузите его чуть позже.",
        "“{name}” is being removed. Upload it again shortly.",
    )
    UPLOADS_MISSING = (
        "На этом сервере нет папки с загруженными ранее файлами. Верните её или удалите этот источник.",
        "This server lacks the folder of the earlier uploads. Restore it, or remove that source.",
    )


class FilesExist(UsageError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(UploadMessage.FILE_EXISTS(names=", ".join(names)))
        self.names = names


def uploads_folder(settings: Settings) -> Path:
    return (settings.ISTOK_HOME / "uploads").resolve()


def example_folder(settings: Settings) -> Path:
    return (settings.ISTOK_HOME / "example").resolve()


def store_uploads(base: KnowledgeBase, files: Mapping[str, IO[bytes]], *, replace: bool) -> list[str]:
    """Stores the files, by their relative names, and queues their ingest. Gives their uris."""
    folder = uploads_folder(base.settings)
    root, origins = uris.named_uri(folder), load_origins(base.database)
    stored_root = base.database.read(read_fact, _ROOT)
    is_known = any(origin.root == stored_root and not origin.forgotten for origin in origins)
    if is_known and not folder.is_dir():
        # As on a second machine: a sync of a new, empty folder would take the earlier files for deleted.
        raise UsageError(UploadMessage.UPLOADS_MISSING())
    with _storing:
        paths = {name: _place(folder, name) for name in files}
        _check_free(base, paths, replace)
        _write(base, {paths[name]: content for name, content in files.items()})
    stored = [uris.named_uri(path) for path in paths.values()]
    holes = [one for one in origins if one.forgotten and any(uris.within(uri, one.root) for uri in stored)]
    save_origins(base.database, drop=holes)
    if not is_known:
        base.database.write(write_fact, _ROOT, root)
    queue_job(base.database, Job("sync", root) if is_known else Job("add", root, {"address": root}))
    return stored


def add_note(base: KnowledgeBase, title: str, text: str) -> str:
    """Stores a note among the uploads, in place of one with the same title. Gives its uri."""
    heading = " ".join(title.split())
    words = "".join(letter if letter.isalnum() else " " for letter in heading).split()
    name = " ".join(words)[:_TITLE_CHARS].encode()[:200].decode(errors="ignore").strip() or "note"
    path, number = uploads_folder(base.settings) / "notes" / f"{name}.md", 1
    # Titles that differ only in signs, or past the cut, are different notes.
    while path.is_file() and not path.read_bytes().startswith(f"# {heading}\n".encode()):
        number += 1
        path = path.with_name(f"{name} {number}.md")
    content = io.BytesIO(f"# {heading}\n\n{text.strip()}\n".encode())
    return store_uploads(base, {f"notes/{path.name}": content}, replace=True)[0]


def add_example(base: KnowledgeBase) -> str:
    """A copy is read, since the package's own path changes with an upgrade of Python."""
    folder = example_folder(base.settings)
    base.database.check_room()
    shutil.copytree(_EXAMPLE, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    root = uris.named_uri(folder)
    queue_job(base.database, Job("add", root, {"address": root}))
    return root


def drop_uploads(prefixes: Iterable[str], settings: Settings) -> None:
    """Deletes the uploaded files at or below the uris, or the next upload would bring them back."""
    folder = uploads_folder(settings)
    for prefix in prefixes:
        if uris.within(prefix, uris.named_uri(folder)):
            path = uris.local_path(prefix).resolve()
            if path.is_relative_to(folder):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def take_over_uploads(base: KnowledgeBase, old_home: Path) -> None:
    """For a base that was copied from another home. Callers hold `base.ingesting()`."""
    old, new = (old_home / "uploads").resolve(), uploads_folder(base.settings)
    if old != new and old.is_dir():
        shutil.copytree(old, new, dirs_exist_ok=True)
    follow_uploads(base)


def follow_uploads(base: KnowledgeBase) -> None:
    """After ISTOK_HOME has moved, or was restored elsewhere, the uploads are cited where they are now."""
    folder = uploads_folder(base.settings)
    old, root = base.database.read(read_fact, _ROOT), uris.named_uri(folder)
    if old and old != root and folder.is_dir():
        base.catalog.rename(old, root)
        moved = [origin for origin in load_origins(base.database) if origin.root == root]
        save_origins(base.database, put=[dataclasses.replace(origin, location=root) for origin in moved])
        base.database.write(write_fact, _ROOT, root)


def _place(folder: Path, name: str) -> Path:
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    is_plain = all(
        part.strip(". ")
        and not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in part)
        and len(part.encode()) <= _LONGEST_NAME_BYTES
        for part in parts
    )
    path = folder.joinpath(*parts)
    # A drive letter, or a link that someone has put into the folder, leads out of it.
    if not (is_plain and len(name.encode()) <= _LONGEST_PATH_BYTES and path.resolve().is_relative_to(folder)):
        raise UsageError(UploadMessage.BAD_FILE_NAME(name=name[:_TITLE_CHARS]))
    return path


def _check_free(base: KnowledgeBase, paths: Mapping[str, Path], replace: bool) -> None:
    leaving = [job.source for job in load_jobs(base.database) if job.kind == "forget"]
    arriving = list(paths.values())
    for name, path in paths.items():
        is_below_file = any(above.is_file() or above in arriving for above in path.parents)
        if path.is_dir() or is_below_file or arriving.count(path) > 1:
            raise UsageError(UploadMessage.BAD_FILE_NAME(name=name))
        if any(uris.within(uris.named_uri(path), prefix) for prefix in leaving):
            raise UsageError(UploadMessage.BEING_REMOVED(name=name))
    if not replace and (taken := [name for name, path in paths.items() if path.exists()]):
        raise FilesExist(taken)


def _write(base: KnowledgeBase, files: Mapping[Path, IO[bytes]]) -> None:
    """All are written aside first, so that a sync never sees a part of one."""
    folder = uploads_folder(base.settings)
    base.database.check_room(sum(content.seek(0, os.SEEK_END) for content in files.values()))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for left in folder.glob(f"{_INCOMING}*"):
            if left.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
        # Inside the folder, which may be a volume of its own, and marked so that syncs skip it.
        with tempfile.TemporaryDirectory(dir=folder, prefix=_INCOMING) as incoming:
            Path(incoming, "CACHEDIR.TAG").touch()
            for number, content in enumerate(files.values()):
                content.seek(0)
                with Path(incoming, str(number)).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
            for number, path in enumerate(files):
                path.parent.mkdir(parents=True, exist_ok=True)
                Path(incoming, str(number)).replace(path)
    except OSError as error:
        raise write_error(folder, error) from error
