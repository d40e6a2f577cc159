"""The limits that the design's rules and the machine set, each defined once."""

import os
import re

MAX_CHUNK_CHARS = 1500
MAX_CONTEXT_CHUNKS = 20
MAX_POINTERS = 80
MAX_SECTIONS = 6
DEFAULT_TOP_K = 5
MAX_TOP_K = 100
# A document of more chunks than this never reaches a model whole.
WHOLE_NOTE_CHUNKS = 5
MAX_QUESTION_CHARS = 4000

# PostgreSQL refuses NUL, and a lone surrogate cannot be encoded at all.
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(_CORES, 8)
