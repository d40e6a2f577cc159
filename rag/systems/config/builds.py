"""The projects that build files and Dockerfiles declare.

One that is plainly a program that keeps running is a `service`. Any other is a `module`, which may be a mere
library: the map counts it as a service only if it is deployed or has endpoints. A name is empty where the
file gives none.
"""

import io
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath

from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import extract_key_values
from lxml import etree
from more_itertools import flatten

from istok.rag.facts import Fact, unparsed
from istok.rag.systems.config.settings import setting
from istok.rag.systems.config.tree import Node

_SERVER_PLUGINS = {f"{name}-maven-plugin" for name in ("spring-boot", "quarkus", "micronaut", "jib")}
_SERVER_SDKS = ("Microsoft.NET.Sdk.Web", "Microsoft.NET.Sdk.Worker")


def maven_facts(name: str, text: str) -> list[Fact]:
    if (project := _xml(text)) is None:
        return [unparsed(1)]
    artifact = project.find("{*}artifactId")
    if artifact is None or (packaging := project.findtext("{*}packaging")) == "pom":
        return []
    plugins = {each.text for each in project.iterfind("{*}build/{*}plugins/{*}plugin/{*}artifactId")}
    is_run = packaging == "war" or bool(plugins & _SERVER_PLUGINS)
    needs = (each.text or "" for each in project.iterfind("{*}dependencies/{*}dependency/{*}artifactId"))
    return [_project((artifact.text or "").strip(), "Maven", artifact.sourceline or 1, needs, is_run=is_run)]


def dotnet_facts(name: str, text: str) -> list[Fact]:
    if (project := _xml(text)) is None:
        return [unparsed(1)]
    is_run = project.get("Sdk", "").startswith(_SERVER_SDKS)
    needs = (PureWindowsPath(each.get("Include", "")).stem for each in project.iter("{*}ProjectReference"))
    return [_project(PurePosixPath(name).stem, ".NET", project.sourceline or 1, needs, is_run=is_run)]


def gradle_facts(name: str, text: str) -> list[Fact]:
    """The script is a program, so only its presence is read. Gradle names a project after its folder."""
    return [_project("", "Gradle", _line_of(text, ""))]


def go_facts(name: str, text: str) -> list[Fact]:
    # A module is known by the end of its path, without a major version.
    paths = [line.split()[:2] for line in re.sub(r'"|/v\d+\b', "", text).split("\n")]
    lines = [[word.rpartition("/")[2] for word in words] for words in paths]
    declared = [(at, words[1]) for at, words in enumerate(lines, 1) if words[:-1] == ["module"]]
    return [_project(module, "Go", at, flatten(lines)) for at, module in declared[:1]]


def toml_facts(name: str, text: str) -> list[Fact]:
    """pyproject.toml or Cargo.toml. A workspace's own file names no project."""
    with suppress(tomllib.TOMLDecodeError, RecursionError, AttributeError):
        tables = tomllib.loads(text)
        project = tables.get("project") or tables.get("package") or tables.get("tool", {}).get("poetry", {})
        if isinstance(called := project.get("name"), str):
            return [_project(called, name, _line_of(text, "name", called))]
    return []


def package_facts(package: Node) -> list[Fact]:
    # A package that others import may have a start script too, for its demo.
    is_run = bool(package["scripts"]["start"]) and not (package["exports"] or package["peerDependencies"])
    name, line = package["name"].text.rpartition("/")[2], package["name"].first or package.first
    needs = (each.rpartition("/")[2] for each in package["dependencies"].entries if each.startswith("@"))
    return [] if package["workspaces"] else [_project(name, "npm", line, needs, is_run=is_run)]


def dockerfile_facts(name: str, text: str) -> list[Fact]:
    """The image, with the ports and variables of its last stage."""
    facts: list[Fact] = []
    for step in DockerfileParser(fileobj=io.BytesIO(text.encode(errors="replace"))).structure:
        lines = (step["startline"] + 1, step["endline"] + 1)
        if step["instruction"] == "FROM":
            image = next((word for word in step["value"].split() if not word.startswith("-")), "")
            facts = [Fact("module", "", lines[0], lines, owner="Dockerfile", image=image)]
        elif step["instruction"] == "EXPOSE" and facts:
            facts.append(setting("EXPOSE", step["value"], lines)[0])
        elif step["instruction"] == "ENV" and facts:
            with suppress(ValueError):
                for key, value in extract_key_values(False, {}, {}, step["value"]):
                    facts += setting(key, value, lines, is_variable=True)
    return facts


def _project(name: str, tool: str, line: int, needs: Iterable[str] = (), *, is_run: bool = False) -> Fact:
    return Fact("service" if is_run else "module", name, line, (line, line), owner=tool, takes=(*needs,))


def _line_of(text: str, start: str, part: str = "") -> int:
    """The first line that starts so and holds `part`. tomllib keeps no lines."""
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return next((number for number, line in lines if line and line.startswith(start) and part in line), 1)


def _xml(text: str) -> etree._Element | None:
    # The text is decoded already, whatever its declaration says.
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
    try:
        return etree.fromstring(text.encode(errors="replace"), parser)
    except etree.XMLSyntaxError:
        return None
