"""The CPU time of reading office files: release 4d96c6f, this checkout, and this checkout on Docling.

    uv run --with 'docling-slim[format-docx,format-xlsx,format-pptx,format-html]' \
        python -m scripts.bench.compare_docling [--tests] FILE...

"read" is bytes to chunks, with the libraries loaded. "ingest" is a whole `istok ingest FILE` with no
encoders, start-up included. Each is the best of several runs. With no FILE, long documents are generated.
--tests runs the tests of these formats on Docling instead.
"""

import argparse
import importlib.util
import io
import os
import random
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import docx
import openpyxl
import pptx

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "4d96c6f"
FOLDERS = ("agents", "api", "cli", "config", "rag", "tools")
ON_DOCLING = '_BY_ENDING |= dict.fromkeys((".docx", ".xlsx", ".pptx", ".html"), Format("adapter", ""))\n'
TESTS = ("office", "test_formatting.py", "test_html_pages.py", "test_real_documents.py")
ROUNDS = 3
READ = """
import sys, time
from pathlib import Path
from istok.rag.readers.formats import read_file
file, times = Path(sys.argv[1]), []
while len(times) < 2 or sum(times[1:]) < 0.5:
    started = time.process_time()
    assert read_file(file.name, file.read_bytes()).chunks
    times.append(time.process_time() - started)
print(min(times))
"""


def make_trees(scratch: Path) -> dict[str, Path]:
    """A folder for each contender. On PYTHONPATH, its `istok` comes before the installed one."""
    trees = {name: scratch / name for name in ("release", "istok", "docling")}
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", "--prefix=istok/", RELEASE, *FOLDERS])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(trees["release"], filter="data")
    for name, tree in trees.items():
        for folder in FOLDERS if name != "release" else ():
            shutil.copytree(ROOT / folder, tree / "istok" / folder)
        (tree / "istok/__init__.py").touch()
    readers = trees["docling"] / "istok/rag/readers"
    shutil.copy(Path(__file__).with_name("docling_adapter.py"), readers / "adapter.py")
    with (readers / "formats.py").open("a", encoding="utf-8") as file:
        file.write(ON_DOCLING)
    subprocess.run([sys.executable, "-m", "compileall", "-q", scratch], check=True)
    return trees


def long_documents(folder: Path) -> list[Path]:
    """A manual of 200 sections as Word and HTML, a deck of 200 slides, and a sheet of 10,000 rows."""
    words, chance = (ROOT / "README.md").read_text("utf-8").split(), random.Random(1)

    def phrase(length: int) -> str:
        return " ".join(chance.choices([word for word in words[:600] if word.isalpha()], k=length))

    document, deck, book, page = docx.Document(), pptx.Presentation(), openpyxl.Workbook(), ["<html>"]
    for number in range(200):
        title, texts = phrase(3), [phrase(50) for _ in range(5)]
        rows = [[phrase(2), phrase(1), str(number * row)] for row in range(6)] if number % 4 == 0 else []
        document.add_heading(title, 2)
        page.append(f"<h2>{title}</h2>")
        for text in texts:
            document.add_paragraph(text).add_run(" See the table.").bold = True
            page.append(f"<p>{text} <b>See the table.</b></p>")
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, "\n".join(text[:60] for text in texts)
        if rows:
            table = document.add_table(0, 3)
            for row in rows:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
            page += ["<table>", *("<tr><td>" + "<td>".join(row) for row in rows), "</table>"]
    book.active.append(["Order", "Customer", "Item", "Count", "Price"])
    for number in range(10_000):
        book.active.append([number, phrase(2), phrase(3), number % 17, number / 8])
    files = [folder / f"long.{ending}" for ending in ("docx", "pptx", "xlsx", "html")]
    for save, file in zip((document.save, deck.save, book.save), files, strict=False):
        save(str(file))
    files[-1].write_text("\n".join(page), "utf-8")
    return files


def environment(tree: Path) -> dict[str, str]:
    path = os.pathsep.join(filter(None, (str(tree), os.environ.get("PYTHONPATH"))))
    return {**os.environ, "PYTHONPATH": path, "ISTOK_EMBEDDER": "none", "ISTOK_RERANKER": "none"}


def measure(tree: Path, file: Path) -> tuple[float, float]:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as home:
        variables = environment(tree) | {"ISTOK_HOME": home}
        reading = float(subprocess.check_output([sys.executable, "-P", "-c", READ, file], env=variables))
        before = spent()
        command = [sys.executable, "-P", "-m", "istok.cli.main", "ingest", str(file)]
        subprocess.run(command, env=variables, capture_output=True, check=True)
        return reading, spent() - before


def best_times(trees: list[Path], file: Path) -> list[list[float]]:
    """Of reading and of ingest, for each tree. They take turns, so that a busy moment falls on all."""
    rounds = [[measure(tree, file) for tree in trees] for _ in range(ROUNDS)]
    return [[min(turn[step] for turn in turns) for turns in zip(*rounds, strict=True)] for step in (0, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--tests", action="store_true")
    options = parser.parse_args()
    if not importlib.util.find_spec("docling"):
        print("Skipped: Docling is not installed. --help shows the command that brings it along.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        trees = make_trees(Path(scratch))
        if options.tests:
            tests = [f"tests/rag/readers/{name}" for name in TESTS]
            command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-n0", *tests]
            subprocess.run(command, cwd=ROOT, env=environment(trees["docling"]), check=False)
            return
        print("file | read: release, s | Istok | Docling | ingest: release, s | Istok | Docling")
        for file in options.files or long_documents(Path(scratch)):
            columns = best_times(list(trees.values()), file)
            shown = (f"{old:.3g} | {own / old:.1f}x | {other / old:.1f}x" for old, own, other in columns)
            print(file.name, *shown, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
