import random
import re
import time
from pathlib import Path

import pytest

from tests.support.code_facts import code_facts, facts_of, service_endpoints

SUFFIXES = (".py", ".js", ".ts", ".java", ".kt", ".go", ".cs", ".php", ".rs", ".cpp")


def test_the_parts_around_a_syntax_error_are_read():
    text = '@app.get("/a")\ndef a(): ...\n\nx = = 1\n\n@app.get("/b")\ndef b(): ...'
    assert [fact.name for fact in facts_of("endpoint", "a.py", text)] == ["GET /a", "GET /b"]


def damaged_samples(seed, count):
    """Runs of lines from the tests beside this one, which hold every framework, with tokens cut out."""
    lines = [
        line
        for path in sorted(Path(__file__).parent.glob("*.py"))
        for line in path.read_text("utf-8").split("\n")
    ]
    lines = [
        re.sub(r"""^\s*\(?"[\w./]+"[:,] f?['"]|['"]\)?,$""", "", line).replace("\\n", "\n").strip()
        for line in lines
    ]
    chance = random.Random(seed)
    for _ in range(count):
        start = chance.randrange(len(lines))
        tokens = re.findall(r'"[^"\n]*"|\w+|\W', "\n".join(lines[start : start + 8]))
        yield "".join(token for token in tokens if chance.random() > 0.04)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_code_gives_facts_within_the_file(suffix):
    for text in damaged_samples(suffix, 60):
        text = "<?php " * (suffix == ".php") + text
        service_endpoints({f"a{suffix}": text})
        for fact in code_facts(f"a{suffix}", text):
            assert 1 <= fact.lines[0] <= fact.line <= fact.lines[1] <= text.count("\n") + 1, (fact, text)


GROWING = {
    "chain.js": lambda n: "Router()" + '\n.get("/a", read)' * n,
    "nested.js": lambda n: "f(() =>\n" * n + "1" + ")\n" * n,
    "sum.java": lambda n: 'class A { String a = "http://a"' + '\n+ "/b"' * n + "; }",
    "doubling.py": lambda n: 'a = "/a"\n' + "a = a + a\n" * n + "@app.get(a)\ndef f(): ...",
    "dots.py": lambda n: "app.include_router(a" + "\n.b" * n + ")",
    "groups.go": lambda n: (
        "package a\nfunc f(g *gin.Engine) {\n" + 'g = g.Group("/a")\ng.GET("/b", h)\n' * n + "}"
    ),
    "handler.go": lambda n: "package a\nfunc h() {\n" + 'r.GET("/a", h)\n' * n + "}",
    "fields.py": lambda n: (
        "class A(BaseSettings):\n" + "".join(f"  a{i}: int = os.getenv('A{i}')\n" for i in range(n))
    ),
}


def cpu_seconds(name, text):
    start = time.process_time()
    code_facts(name, text)
    return time.process_time() - start


@pytest.mark.parametrize("name", GROWING)
def test_time_grows_with_the_size_and_not_with_its_square(name):
    small, large = (cpu_seconds(name, GROWING[name](size)) for size in (100, 800))
    assert large < 30 * small + 0.3
