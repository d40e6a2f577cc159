import subprocess
import sys

from tests.support.entry_points import ASK_SECRET, SECRET, fill

# It also looks each of them up, so that a misspelt name cannot pass for one that was not loaded.
PROGRAM = """
import importlib.util, sys
from istok.cli.main import main
LIBRARIES = {
    "chardet", "detect_secrets", "lxml", "olefile", "openpyxl", "pypdfium2",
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
    # ADK imports `requests`, which imports chardet whenever that is installed.
    for command, loaded in (("search", []), ("ask", ["chardet"])):
        printed = subprocess.check_output(
            [sys.executable, "-c", PROGRAM, command, ASK_SECRET], encoding="utf-8"
        )
        assert "1234" in printed
        assert printed.endswith(f"loaded: {loaded}\nunknown: []\n")
