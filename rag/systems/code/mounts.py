"""Full paths for endpoints whose routers are mounted in other files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from istok.rag.chunking.grammars import GRAMMARS
from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import ANY, MISSING, Role, fill_tokens, join, path_parameters, unique
from istok.rag.text.names import name_words

# A router that is mounted twice at each of many levels has too many paths to list.
MAX_PATHS = 16
_MAX_NESTING = 12


class _Router(NamedTuple):
    module: str
    symbol: str


def with_full_paths(facts: Sequence[StoredFact], fill: Callable[[str, StoredFact], str]) -> list[StoredFact]:
    """The endpoints among one service's facts. One that is mounted at two prefixes is given twice.

    `fill` gives a path the values of other files' constants.
    """
    service = _Service(facts, fill)
    return [full for stored in facts if stored.fact.kind == "endpoint" for full in service.endpoints(stored)]


class _Service:
    def __init__(self, facts: Sequence[StoredFact], fill: Callable[[str, StoredFact], str]) -> None:
        self._fill = fill
        self._roles: dict[str, list[StoredFact]] = defaultdict(list)
        # The routers that there are, by the last part of their names.
        self._routers: dict[str, set[_Router]] = defaultdict(set)
        for stored in facts:
            fact = stored.fact
            if fact.kind == "mount":
                self._roles[fact.members[0]].append(stored)
            if fact.kind in ("mount", "endpoint"):
                is_prefix = fact.kind == "mount" and fact.members[0] == Role.PREFIX
                if (symbol := fact.name if is_prefix else fact.owner) and ":" not in symbol:
                    self._routers[symbol.rpartition(".")[2]].add(_Router(_module(stored), symbol))
        # Most routers are called `router`, so imports look them up by their file or folder as well.
        self._placed: dict[tuple[str, str], list[_Router]] = defaultdict(list)
        for router in sorted(router for namesakes in self._routers.values() for router in namesakes):
            for part in set(router.module.split("/")[-2:]):
                self._placed[part, router.symbol].append(router)
        self._aliases = {
            _Router(_module(alias), alias.fact.owner): alias for alias in self._roles[Role.ALIAS]
        }
        self._prefixes = {
            _Router(_module(own), own.fact.name): join("", own.fact.value) for own in self._roles[Role.PREFIX]
        }
        self._parts = {_Router(_module(part), part.fact.name) for part in self._roles[Role.PART]}
        self._controllers = {each.fact.name: each for each in self._roles[Role.CONTROLLER]}
        self._heirs: dict[str, list[tuple[StoredFact, str]]] = defaultdict(list)
        for each in self._roles[Role.CONTROLLER]:
            line = self._ancestry(each.fact, 0)
            prefix = next((found.value for found in line if found.value), "")
            for found in () if _Router(_module(each), each.fact.name) in self._parts else line:
                self._heirs[found.name].append((each, prefix))
        self._classes = {(_module(each), each.fact.name): each for each in self._roles[Role.CONTROLLER]}
        self._views: dict[str, list[StoredFact]] = defaultdict(list)
        for view in self._roles[Role.VIEW]:
            self._views[view.fact.owner].append(view)
        self._empty_paths = {(_module(route), route.fact.line) for route in self._roles[Role.EMPTY]}
        self._versions = {
            _Router("" if found.fact.name == "*" else _module(found), found.fact.name): found.fact.value
            for found in self._roles[Role.VERSION]
        }
        self._found: dict[tuple[str, str], list[_Router]] = {}
        self._mounts: dict[_Router, list[StoredFact]] = defaultdict(list)
        for stored in (*self._roles[Role.ADDS], *self._roles[Role.OVERRIDES]):
            for router in self._resolve(stored, stored.fact.name):
                self._mounts[router].append(stored)
        self._bases: dict[_Router, list[tuple[str, tuple[StoredFact, ...]]]] = {}

    def endpoints(self, stored: StoredFact) -> Iterator[StoredFact]:
        fact = stored.fact
        method, space, own_path = fact.name.partition(" ")
        # Those of OpenAPI, proto and a gateway's settings are whole already.
        if not space or posixpath.splitext(stored.document.path)[1].lower() not in GRAMMARS:
            yield stored
            return
        if (_module(stored), fact.line) in self._empty_paths:
            own_path = ""
        controller = self._classes.get((_module(stored), fact.owner))
        paths = (
            self._inherited(stored, controller, own_path) if controller else self._paths(stored, own_path, 0)
        )
        for path, mounts in paths:
            path = re.sub("//+", "/", self._fill(self._under_global_prefix(stored, path), stored))
            path = path.removeprefix("/") if path.startswith(f"/{MISSING}") else path
            lines = {found.fact.line for found in mounts if found.document == stored.document}
            context = tuple(sorted({*fact.context_lines, *lines} - {fact.line}))
            heirs = tuple(found.fact.name for found in mounts) if controller else ()
            for verb, full, answer in self._answers(stored, method, path or "/"):
                members = unique((*path_parameters(full), *fact.members))
                whole = replace(answer.fact, name=f"{verb} {full}", members=members, context_lines=context)
                yield replace(stored, fact=replace(whole, labels=heirs))

    def _ancestry(self, controller: Fact, depth: int) -> list[Fact]:
        bases = (self._controllers.get(name) for name in controller.takes[:4] if depth < _MAX_NESTING // 3)
        return [
            controller,
            *(each for base in bases if base for each in self._ancestry(base.fact, depth + 1)),
        ]

    def _inherited(
        self, stored: StoredFact, controller: StoredFact, path: str
    ) -> list[tuple[str, tuple[StoredFact, ...]]]:
        """A class's route, under the prefix of each controller that is that class or inherits from it."""
        name, own, action = controller.fact.name, controller.fact.value, stored.fact.value.rpartition(".")[2]
        below = path.removeprefix(join("", fill_tokens(own, stored.fact.value)).rstrip("/"))
        found: dict[str, tuple[StoredFact, ...]] = {}
        for heir, prefix in self._heirs.get(name, ()):
            if heir is controller and own:
                found[path] = ()
            elif heir is controller or heir.fact.name != name:
                full = join(join("", prefix), below) if prefix else below
                found[fill_tokens(full, f"{heir.fact.name}.{action}")] = (heir,)
        return list(found.items()) or [(path if own else join(MISSING, path), ())]

    def _paths(self, stored: StoredFact, path: str, depth: int) -> list[tuple[str, tuple[StoredFact, ...]]]:
        """A path on the router that owns `stored`, as full paths with the mounts that lead to them."""
        found = {}
        for router in self._resolve(stored, stored.fact.owner):
            below = path
            if router.module == _module(stored) and ":" not in stored.fact.owner:
                below = path.removeprefix(self._prefixes.get(router, "").rstrip("/"))
            for base, mounts in self._bases_of(router, depth):
                found[join(base, below, keep_slash=_is_python(stored) and stored.fact.kind == "endpoint")] = (
                    mounts
                )
        return list(islice(found.items(), MAX_PATHS)) or [(path, ())]

    def _bases_of(self, router: _Router, depth: int) -> list[tuple[str, tuple[StoredFact, ...]]]:
        if router not in self._bases:
            own = self._prefixes.get(router, "")
            # This also ends a cycle of mounts.
            self._bases[router] = [(own, ())]
            unmounted = join(MISSING, own) if router in self._parts else own
            bases = [
                (base if found.fact.members[0] == Role.OVERRIDES else join(base, own), (*mounts, found))
                for found in (self._mounts.get(router, ()) if depth < _MAX_NESTING else ())
                if router not in self._resolve(found, found.fact.owner)
                for base, mounts in self._paths(found, found.fact.value, depth + 1)
            ]
            self._bases[router] = list(dict(bases).items())[:MAX_PATHS] or [(unmounted, ())]
        return self._bases[router]

    def _resolve(self, stored: StoredFact, reference: str) -> list[_Router]:
        key = _module(stored), reference
        if key not in self._found:
            # This also ends a cycle of aliases.
            self._found[key] = []
            self._found[key] = [
                original
                for router in self._candidates(stored, reference)
                for original in (self._originals(router))
            ]
        return self._found[key]

    def _originals(self, router: _Router) -> list[_Router]:
        alias = self._aliases.get(router)
        return self._resolve(alias, alias.fact.name) if alias else [router]

    def _candidates(self, stored: StoredFact, reference: str) -> list[_Router]:
        module, colon, symbol = reference.rpartition(":")
        if not colon:
            return [_Router(_module(stored), symbol)] if symbol else []
        if module.startswith("?"):
            return _likeliest(sorted(self._routers.get(symbol, ())), module, _module(stored))
        if module.startswith("."):
            path = _without_suffix(posixpath.join(posixpath.dirname(stored.document.path), module))
            wanted = f"{stored.document.repository}/{path}".removesuffix("/.")
        else:
            # The root of absolute imports is not known, and bundlers write it as `@/` or `~/`.
            wanted = "/" + _without_suffix(re.sub(r"^[@~#]/?", "", module))
        namesakes = self._placed.get((posixpath.basename(wanted), symbol), [])
        found = [router for router in namesakes if router.module.endswith(wanted)]
        # A package may export what one of its modules defines.
        found = found or [router for router in namesakes if posixpath.dirname(router.module).endswith(wanted)]
        if not found and _is_python(stored) and symbol != "urlpatterns":
            return self._candidates(stored, f"{module}/{symbol}:urlpatterns".lstrip("/"))
        return _likeliest(found, "", _module(stored))[:1]

    def _under_global_prefix(self, stored: StoredFact, path: str) -> str:
        if ((module := _module(stored)), stored.fact.owner) not in self._classes:
            return path
        nearest = max(
            self._roles[Role.GLOBAL], key=lambda found: _nearness(_module(found), module), default=None
        )
        prefix = join("", nearest.fact.value) if nearest and path not in nearest.fact.members[1:] else ""
        if (version := self._versions.get(_Router("", "*"))) is not None:
            for symbol in (stored.fact.owner, stored.fact.value):
                version = self._versions.get(_Router(module, symbol), version)
            prefix += f"/v{version}" if version else ""
        return join(prefix, path)

    def _answers(self, stored: StoredFact, method: str, path: str) -> Iterator[tuple[str, str, StoredFact]]:
        """A URL pattern names only a view, and the view says which methods it answers."""
        holder, _, name = stored.fact.value.rpartition(".")
        views = self._views.get(name, []) if _is_python(stored) and method in (ANY, "GET") else []
        if not views:
            yield method, path, stored
            return
        routers = sorted({_Router(_module(view), name) for view in views})
        module = _likeliest(routers, holder, _module(stored))[0].module
        for view in views:
            if _module(view) == module:
                verb, _, below = view.fact.name.partition(" ")
                full = join(path, below) + ("/" if below and path.endswith("/") else "")
                fact = replace(
                    stored.fact, value=view.fact.value, takes=view.fact.takes, returns=view.fact.returns
                )
                yield verb, full, replace(stored, fact=fact)


def _likeliest(routers: list[_Router], hints: str, module: str) -> list[_Router]:
    """Those that share the most words with the hints, and then the most folders with the module."""
    hinted = _words(hints)
    scores = {
        router: (len(hinted & _words(" ".join(router))), _nearness(router.module, module))
        for router in routers
    }
    best = max(scores.values(), default=None)
    return [router for router in routers if scores[router] == best]


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in name_words(text)}


def _nearness(module: str, other: str) -> int:
    return len(posixpath.commonprefix([module.split("/"), other.split("/")]))


def _module(stored: StoredFact) -> str:
    return f"{stored.document.repository}/{_without_suffix(stored.document.path)}".removesuffix("/.")


def _without_suffix(path: str) -> str:
    path = re.sub(r"\.(?:py|[cm]?[jt]sx?|go|cs|java|kt)$", "", path)
    return posixpath.normpath(re.sub(r"(?:^|/)(?:__init__|index)$", "", path))


def _is_python(stored: StoredFact) -> bool:
    return stored.document.path.endswith(".py")
