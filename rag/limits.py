"""The limits that the design's rules set, each defined once."""

MAX_CHUNK_CHARS = 1500
MAX_CONTEXT_CHUNKS = 20
DEFAULT_TOP_K = 5
MAX_TOP_K = 100
# A document of more chunks than this never reaches a model whole.
WHOLE_NOTE_CHUNKS = 5
MAX_QUESTION_CHARS = 4000
