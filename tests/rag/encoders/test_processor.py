import os
from unittest import mock

import pytest

from istok.rag.encoders.local import prefer_avx512

SKYLAKE = "avx2 avx512f avx512dq avx512cd avx512bw avx512vl"
ICE_LAKE = f"{SKYLAKE} avx512_vbmi2 avx512_vnni"


@pytest.mark.parametrize(
    ("flags", "chosen_by_user", "expected"),
    [
        (ICE_LAKE, None, "AVX512"),
        (ICE_LAKE, "AVX2", "AVX2"),
        (ICE_LAKE.replace("avx512bw", ""), None, None),
        (SKYLAKE, None, None),
        ("sse4_1 avx avx2", None, None),
        (None, None, None),
    ],
)
def test_avx512_is_asked_for_only_where_it_runs_well(tmp_path, flags, chosen_by_user, expected):
    description = tmp_path / "cpuinfo"
    if flags:
        description.write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
    with mock.patch.dict(
        os.environ, {"CT2_FORCE_CPU_ISA": chosen_by_user} if chosen_by_user else {}, clear=True
    ):
        prefer_avx512(description)
        assert os.environ.get("CT2_FORCE_CPU_ISA") == expected
