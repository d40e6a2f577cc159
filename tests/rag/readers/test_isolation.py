import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from istok.config import Settings
from istok.config.errors import ReadError
from istok.rag.formats.isolation import IsolatedReader, memory_limit
from tests.support.office_files import compound_file, only_programs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the converters here are shell scripts")

PAGE = b"<p>Backups run nightly.</p>"
OLD_WORD_FILE = compound_file("WordDocument")


def read(reader, name, data):
    return reader.read(name, data, Settings())


def workers():
    return [
        child for child in psutil.Process().children() if "istok.rag.formats.isolation" in child.cmdline()
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_one_worker_serves_every_thread_and_file_and_plain_text_needs_none():
    with IsolatedReader() as reader:
        assert read(reader, "note.txt", b"plain").chunks[0].text == "plain"
        assert not workers()
        starter = threading.Thread(target=read, args=(reader, "first.html", PAGE))
        starter.start()
        starter.join()
        (worker,) = workers()
        with pytest.raises(ReadError, match="damaged"):
            read(reader, "broken.pdf", b"%PDF-1.4 and nothing more")
        with ThreadPoolExecutor(4) as pool:
            readings = pool.map(lambda n: read(reader, "page.html", b"<p>page %d</p>" % n), range(12))
        assert [reading.chunks[0].text for reading in readings] == [f"page {n}" for n in range(12)]
        assert workers() == [worker]
    assert not workers()


@pytest.mark.parametrize(
    ("converter", "seconds", "cause"),
    [
        ("kill -STOP $PPID", "1", r"timed out after 1 s \(ISTOK_FILE_TIMEOUT\)"),
        ("kill -SEGV $PPID", "120", "crashed.*Segmentation fault"),
    ],
)
def test_a_hang_or_crash_is_named_and_the_next_file_is_read(monkeypatch, tmp_path, converter, seconds, cause):
    only_programs(monkeypatch, tmp_path / "bin", antiword=converter)
    with IsolatedReader() as reader:
        monkeypatch.setenv("ISTOK_FILE_TIMEOUT", seconds)
        with pytest.raises(ReadError, match=cause):
            read(reader, "bad.doc", OLD_WORD_FILE)
        monkeypatch.delenv("ISTOK_FILE_TIMEOUT")
        assert read(reader, "next.html", PAGE).chunks[0].text == "Backups run nightly."


def test_code_whose_parser_runs_out_of_time_is_read_by_lines(monkeypatch):
    monkeypatch.setenv("ISTOK_FILE_TIMEOUT", "0.000001")
    with IsolatedReader() as reader:
        reading = read(reader, "long.py", b"def total():\n    return 1\n" * 2000)
    assert (reading.chunks[0].heading, reading.chunks[0].places[0]) == ("", "L1")


def test_large_plain_text_is_under_the_time_limit_too(monkeypatch):
    monkeypatch.setenv("ISTOK_FILE_TIMEOUT", "0.000001")
    with IsolatedReader() as reader, pytest.raises(ReadError, match="timed out"):
        read(reader, "huge.csv", b"host,port\n" * 600_000)


def test_an_unguarded_script_runs_once_and_its_death_ends_the_worker_and_converter(monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin", "sleep", antiword="echo $PPID $$ > pids; exec sleep 200")
    (tmp_path / "bad.doc").write_bytes(OLD_WORD_FILE)
    (tmp_path / "olefile.py").write_text("raise SystemExit('a file in the working folder was imported')")
    script = tmp_path / "host" / "script.py"
    script.parent.mkdir()
    script.write_text(
        "from istok.config import Settings\n"
        "from istok.rag.formats.isolation import IsolatedReader\n"
        "print('started', flush=True)\n"
        "IsolatedReader().read('bad.doc', open('bad.doc', 'rb').read(), Settings())\n"
    )
    pids = tmp_path / "pids"
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=os.environ) as host:
        try:
            wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
        finally:
            host.kill()
        assert host.stdout.read() == b"started\n"
    wait_until(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()))


def test_the_memory_limit_leaves_room_for_the_largest_text_file_and_stays_tight_for_small_ones():
    megabyte = 2**20
    assert memory_limit(megabyte, Settings()) == 4000 * megabyte
    assert memory_limit(200 * megabyte, Settings()) > 50 * 200 * megabyte
