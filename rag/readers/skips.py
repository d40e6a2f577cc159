"""What no source indexes, told by name alone, so that it is never opened or downloaded."""

import re
from collections.abc import Collection

_FOLDERS = {
    **dict.fromkeys((".git", ".hg", ".svn", ".bzr", ".jj", "_darcs"), "version control"),
    **dict.fromkeys(("node_modules", "bower_components", ".venv", ".tox", ".nox"), "dependencies"),
    **dict.fromkeys(("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"), "cache"),
    ".ipynb_checkpoints": "cache",
    **dict.fromkeys(("__MACOSX", "$RECYCLE.BIN", ".Trashes", "lost+found", "@eaDir"), "system file"),
}

# A virtual environment can have any name; what it holds gives it away.
_MARKERS = {"pyvenv.cfg": "dependencies", "conda-meta": "dependencies", "CACHEDIR.TAG": "cache"}
_FILES = {
    "version control": r"\.git",
    "system file": r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*",
    "temporary file": r"~\$.*|\.~lock\..*#|\..*\.sw[op]|\.#.*|.*~",
    "env file": r"(?!(.*[._-])?(example|sample|template|dist)(\.|$))(\.env(rc|[._-].*)?|.*\.env)",
    "private key": r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(key|p12|pfx|ppk|jks|keystore)|.*key\.pem",
    "credentials": r"[._]netrc|\.pgpass|\.git-credentials|\.pypirc|\.htpasswd",
    # Only kinds that are often large. The readers know other binaries by their content.
    "binary": r".*\.(mp[34]|m4[av]|mkv|mov|avi|webm|wav|flac|ogg|[7xg]z|tgz|bz2|zst|tar|rar|iso|dmg"
    r"|qcow2|vmdk|exe|msi|dll|so|dylib|jar|whl|deb|rpm|apk|pyc|psd|safetensors|gguf|onnx|parquet)",
}
# Text that programs write for programs. One such file can give more chunks than the rest of its project.
_FILES_AND_NOISE = _FILES | {
    "lock file": r".*\.(lock|lockfile|lock\.json|lock\.hcl)|(package|pnpm|conda)-lock\.(json|ya?ml)"
    r"|npm-shrinkwrap\.json|go\.(work\.)?sum|Package\.resolved|pylock\.(.*\.)?toml",
    "source map": r".*\.([cm]?js|ts|css)\.map",
    "drawing": r".*\.(svg|eps)",
}


def file_skip(name: str, *, is_source: bool = False) -> str | None:
    """`is_source`: the user named this very file, so it is wanted even if its kind is mostly noise."""
    patterns = _FILES if is_source else _FILES_AND_NOISE
    return next((reason for reason in patterns if re.fullmatch(patterns[reason], name, re.I | re.S)), None)


def folder_skip(name: str) -> str | None:
    return _FOLDERS.get(name)


def contents_skip(names: Collection[str]) -> str | None:
    """Why a folder that holds `names` is skipped, if it is."""
    return next((reason for marker, reason in _MARKERS.items() if marker in names), None)
