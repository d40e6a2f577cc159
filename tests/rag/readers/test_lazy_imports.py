import subprocess
import sys

from tests.support.doors import ASK_SECRET, SECRET, fill

# It also looks each of them up, so that a misspelt name cannot pass for one that was not loaded.
PROGRAM = """
import importlib.util, sys
from istok.cli.main import main
LIBRARIES = {
    "chardet", "detect_secrets", "docx", "lxml", "odfdo", "olefile", "openpyxl", "pptx", "pypdfium2",
    "python_calamine", "selectolax", "striprtf", "xlrd",
}
try:
    main()
finally:
    print("loaded:", sorted(LIBRARIES & set(sys.modules)))
    print("unknown:", [name for name in LIBRARIES if not importlib.util.find_spec(name)])
"""


def test_a_question_loads_none_of_the_readers_libraries(no_encoders, write_files):
    fill(write_files(SECRET))
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, "ask", ASK_SECRET], capture_output=True, encoding="utf-8", check=True
    )
    assert "1234" in done.stdout
    assert done.stdout.endswith("loaded: []\nunknown: []\n")
