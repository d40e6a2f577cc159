"""Lets CTranslate2 use AVX-512, which it never picks by itself. It saves about a fifth of the time."""

import os
from pathlib import Path

# The first five are what CTranslate2 demands. VBMI2 leaves out older Xeons, whose clock drops under AVX-512.
_NEEDED = {"avx512f", "avx512cd", "avx512vl", "avx512dq", "avx512bw", "avx512_vbmi2"}


def prefer_avx512(description: Path = Path("/proc/cpuinfo")) -> None:
    """Call it before CTranslate2 is imported. The user's own choice stands."""
    try:
        flags = description.read_text(encoding="ascii", errors="ignore").split()
    except OSError:
        return
    if _NEEDED.issubset(flags):
        os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")
