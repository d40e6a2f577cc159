"""Full paths for endpoints whose routers are mounted in other files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from istok.rag.chunking.symbols import GRAMMARS
from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.routing import ANY, MISSING, Role, fill_tokens, join
from istok.rag.text.terms import name_words

# A router that is mounted twice at each of many levels has too many paths to list.
MAX_PATHS = 16
_MAX_NESTING = 12

# Each path with the mounts, or the controller, that lead to it.
_Paths = dict[str, tuple[StoredFact, ...]]


class _Router(NamedTuple):
    module: str
    symbol: str


def with_full_paths(facts: Sequence[StoredFact], fill: Callable[[str, StoredFact], str]) -> list[StoredFact]:
    """The endpoints among one service's facts. One that is mounted at two prefixes is given twice.

    `fill` gives a path the values of other files' constants.
    """
    service = _Service(facts)
    return [full for each in facts if each.fact.kind == "endpoint" for full in service.endpoints(each, fill)]


class _Service:
    def __init__(self, facts: Sequence[StoredFact]) -> None:
        mounts = (each for each in facts if each.fact.kind == "mount")
        self._roles = defaultdict(list, map_reduce(mounts, lambda each: each.fact.members[0]))
        self._named = {role: {_at(each, each.fact.name): each for each in self._roles[role]} for role in Role}
        owners = {_at(each, each.fact.owner) for each in facts if re.fullmatch("[^:]+", each.fact.owner)}
        routers = sorted(owners.union(self._named[Role.PREFIX]))
        # By the last part of their names, and, since most are called `router`, by their file and folder.
        self._namesakes = map_reduce(routers, lambda router: router.symbol.rpartition(".")[2])
        places = ((part, router) for router in routers for part in {*router.module.split("/")[-2:]})
        self._placed = map_reduce(places, lambda it: it[0], lambda it: it[1])
        self._aliases = {_at(alias, alias.fact.owner): alias for alias in self._roles[Role.ALIAS]}
        self._controllers = {each.fact.name: each.fact for each in self._roles[Role.CONTROLLER]}
        self._heirs: dict[str, list[tuple[StoredFact, str]]] = defaultdict(list)
        for router, each in self._named[Role.CONTROLLER].items():
            line = [] if router in self._named[Role.PART] else self._ancestry(each.fact, 0)
            for found in line:
                self._heirs[found.name].append((each, next((it.value for it in line if it.value), "")))
        self._views = map_reduce(self._roles[Role.VIEW], lambda view: view.fact.owner)
        self._empty_paths = {(module_of(route), route.fact.line) for route in self._roles[Role.EMPTY]}
        self._found: dict[_Router, list[_Router]] = {}
        self._bases: dict[_Router, _Paths] = {}
        added = (*self._roles[Role.ADDS], *self._roles[Role.OVERRIDES])
        mounted = ((router, each) for each in added for router in self._resolve(each, each.fact.name))
        self._mounts = map_reduce(mounted, lambda it: it[0], lambda it: it[1])
        # A call through an interface, as in a loop over handlers, is the only one of its name.
        loose = (each for each in added if each.fact.name.startswith("?"))
        for symbol, calls in map_reduce(loose, lambda each: each.fact.name.rpartition(":")[2]).items():
            for router in () if calls[1:] else self._namesakes.get(symbol, ()):
                if router in self._named[Role.PART]:
                    self._mounts.setdefault(router, calls)

    def endpoints(self, stored: StoredFact, fill: Callable[[str, StoredFact], str]) -> Iterator[StoredFact]:
        fact = stored.fact
        method, space, own = fact.name.partition(" ")
        # Those of OpenAPI, proto and a gateway's settings are whole already.
        if not space or posixpath.splitext(stored.document.path)[1].lower() not in GRAMMARS:
            yield stored
            return
        own = "" if (module_of(stored), fact.line) in self._empty_paths else own
        controller = self._named[Role.CONTROLLER].get(_at(stored, fact.owner))
        paths = self._inherited(stored, controller, own) if controller else self._paths(stored, own, 0)
        for path, mounts in paths.items():
            path = re.sub("//+", "/", fill(self._under_base(stored, path) if controller else path, stored))
            path = path.removeprefix("/") if path.startswith(f"/{MISSING}") else path
            lines = {found.fact.line for found in mounts if found.document == stored.document}
            context = tuple(sorted({*fact.context_lines, *lines} - {fact.line}))
            heirs = tuple(found.fact.name for found in mounts) if controller else ()
            for name, answer in self._answers(stored, method, path or "/"):
                whole = stored.changed(name=name, context_lines=context, labels=heirs)
                yield whole.changed(value=answer.value, takes=answer.takes, returns=answer.returns)

    def _ancestry(self, controller: Fact, depth: int) -> list[Fact]:
        bases = (self._controllers.get(name) for name in controller.takes[:4] if depth < _MAX_NESTING // 3)
        return [controller, *(each for base in bases if base for each in self._ancestry(base, depth + 1))]

    def _inherited(self, stored: StoredFact, controller: StoredFact, path: str) -> _Paths:
        """A class's route, under the prefix of each controller that is that class or inherits from it."""
        name, own, action = controller.fact.name, controller.fact.value, stored.fact.value.rpartition(".")[2]
        below = path.removeprefix(join("", fill_tokens(own, stored.fact.value)).rstrip("/"))
        found: _Paths = {}
        for heir, prefix in self._heirs.get(name, ()):
            for base in self._bases_of(_at(heir, heir.fact.name), 0):
                if heir is controller and own:
                    found[join(base, path)] = ()
                elif heir is controller or heir.fact.name != name:
                    full = join(join(base, prefix), below)
                    found[fill_tokens(full, f"{heir.fact.name}.{action}")] = (heir,)
        return found or {path if own else join(MISSING, path): ()}

    def _paths(self, stored: StoredFact, path: str, depth: int) -> _Paths:
        """A path on the router that owns `stored`, as full paths."""
        found = {}
        keep_slash = _is_python(stored) and stored.fact.kind == "endpoint"
        for router in self._resolve(stored, stored.fact.owner):
            is_here = router.module == module_of(stored) and ":" not in stored.fact.owner
            below = path.removeprefix(self._prefix(router).rstrip("/")) if is_here else path
            for base, mounts in self._bases_of(router, depth).items():
                found[join(base, below, keep_slash=keep_slash)] = mounts
        return dict([*found.items()][:MAX_PATHS]) or {path: ()}

    def _prefix(self, router: _Router) -> str:
        own = self._named[Role.PREFIX].get(router)
        return join("", own.fact.value) if own else ""

    def _bases_of(self, router: _Router, depth: int) -> _Paths:
        if router not in self._bases:
            own = self._prefix(router)
            # This also ends a cycle of mounts.
            self._bases[router] = {own: ()}
            bases = {
                base if found.fact.members[0] == Role.OVERRIDES else join(base, own): (*mounts, found)
                for found in (self._mounts.get(router, ()) if depth < _MAX_NESTING else ())
                if router not in self._resolve(found, found.fact.owner)
                for base, mounts in self._paths(found, found.fact.value, depth + 1).items()
            }
            unmounted = join(MISSING, own) if router in self._named[Role.PART] else own
            self._bases[router] = dict([*bases.items()][:MAX_PATHS]) or {unmounted: ()}
        return self._bases[router]

    def _resolve(self, stored: StoredFact, reference: str) -> list[_Router]:
        if (key := _at(stored, reference)) not in self._found:
            # This also ends a cycle of aliases.
            found = self._found[key] = []
            for router in self._candidates(stored, reference):
                alias = self._aliases.get(router)
                found += [*self._resolve(alias, alias.fact.name)] if alias else [router]
        return self._found[key]

    def _candidates(self, stored: StoredFact, reference: str) -> list[_Router]:
        module, colon, symbol = reference.rpartition(":")
        if not colon:
            return [_at(stored, symbol)] if symbol else []
        if module.startswith("?"):
            return _likeliest(self._namesakes.get(symbol, []), module, module_of(stored))
        for wanted in imported(stored, module):
            near = self._placed.get(posixpath.basename(wanted), [])
            inside = [router for router in near if router.module.endswith(wanted)]
            # A package may export what one of its modules defines.
            below = [router for router in near if posixpath.dirname(router.module).endswith(wanted)]
            found = [router for router in (*inside, *below) if router.symbol == symbol]
            # An object or a function of a module that makes just one router stands for that router.
            made = [router for router in inside if router in self._named[Role.PREFIX] and "(" not in symbol]
            if found := [each for each in found if each in inside] or found or made * (len(made) == 1):
                return _likeliest(found, "", module_of(stored))[:1]
        # An alias may hide where a class lies, and its name then has to do.
        if symbol[:1].isupper():
            return _likeliest(self._namesakes.get(symbol, []), module, module_of(stored))[:1]
        is_module = _is_python(stored) and symbol != "urlpatterns"
        return self._candidates(stored, f"{module}/{symbol}:urlpatterns".lstrip("/")) if is_module else []

    def _under_base(self, stored: StoredFact, path: str) -> str:
        """A controller's path under its application's global prefix and its version."""
        module, versions = module_of(stored), self._named[Role.VERSION]
        base = max(
            self._roles[Role.GLOBAL], key=lambda each: _nearness(module_of(each), module), default=None
        )
        prefix = join("", base.fact.value) if base and path not in base.fact.members[1:] else ""
        stated = [versions.get(_at(stored, symbol)) for symbol in (stored.fact.value, stored.fact.owner)]
        for default in [each for each in versions.values() if each.fact.name == "*"][:1]:
            version = next(filter(None, stated), default).fact.value
            prefix += f"/v{version}" if version else ""
        return join(prefix, path)

    def _answers(self, stored: StoredFact, method: str, path: str) -> Iterator[tuple[str, Fact]]:
        """A URL pattern names only a view, and the view says which methods it answers."""
        holder, _, name = stored.fact.value.rpartition(".")
        views = self._views.get(name, []) if _is_python(stored) and method in (ANY, "GET") else []
        chosen = _likeliest(sorted(_at(view, name) for view in views), holder, module_of(stored))[:1]
        if not views:
            yield f"{method} {path}", stored.fact
        for view in (each for each in views if _at(each, name) in chosen):
            verb, _, below = view.fact.name.partition(" ")
            yield f"{verb} {join(path, below)}{'/' if below and path.endswith('/') else ''}", view.fact


def imported(stored: StoredFact, module: str) -> list[str]:
    """The endings of the modules that a file may mean by an import."""
    if module.startswith("."):
        return [module_of(stored, posixpath.join(posixpath.dirname(stored.document.path), module))]
    # The root of absolute imports is not known, and an alias such as `@app/` may stand for it.
    whole = f"/{_without_suffix(module.lstrip('@~#/'))}"
    return [whole, f"/{module.partition('/')[2]}"] if module.startswith("@") else [whole]


def _likeliest(routers: list[_Router], hints: str, module: str) -> list[_Router]:
    """Those that share the most words with the hints, and then the most folders with the module."""
    hinted = _words(hints)
    ranks = map_reduce(routers, lambda it: (len(hinted & _words(" ".join(it))), _nearness(it.module, module)))
    return ranks[max(ranks)] if ranks else []


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in name_words(text)}


def _nearness(module: str, other: str) -> int:
    return len(posixpath.commonprefix([module.split("/"), other.split("/")]))


def _at(stored: StoredFact, symbol: str) -> _Router:
    return _Router(module_of(stored), symbol)


def module_of(stored: StoredFact, path: str = "") -> str:
    return f"{stored.document.repository}/{_without_suffix(path or stored.document.path)}".removesuffix("/.")


def _without_suffix(path: str) -> str:
    path = re.sub(r"\.(?:py|[cm]?[jt]sx?|go|cs|java|kt)$", "", path)
    return posixpath.normpath(re.sub(r"(?:^|/)(?:__init__|index)$", "", path))


def _is_python(stored: StoredFact) -> bool:
    return stored.document.path.endswith(".py")
