"""Moved to `istok.rag.readers.skips`."""

from istok.rag.readers.skips import contents_skip, file_skip, folder_skip

__all__ = ["contents_skip", "file_skip", "folder_skip"]
