"""The services that Kubernetes objects and Helm charts declare."""

from collections.abc import Iterator
from dataclasses import replace

from istok.rag.facts import Fact
from istok.rag.systems.config.settings import setting, tree_settings
from istok.rag.systems.config.tree import Node


def object_title(document: Node) -> str:
    """`Deployment vote` for a Kubernetes object, and nothing for any other document."""
    if not (document["apiVersion"].text and document["kind"].text):
        return ""
    return f"{document['kind'].text} {document['metadata']['name'].text}".strip()


def object_facts(document: Node) -> list[Fact]:
    kind, name, spec = document["kind"].text, document["metadata"]["name"], document["spec"]
    if not name.text:
        return []
    declared = Fact("service", name.text, name.first, document.lines, owner=kind)
    pod = spec["jobTemplate"]["spec"]["template"] or spec["template"] or document
    if containers := pod["spec"]["containers"].items:
        declared = replace(
            declared,
            # A Knative Service runs containers itself, and must not be taken for one that selects pods.
            owner="Knative" if kind == "Service" else kind,
            image=containers[0]["image"].text,
            command=" ".join(node.text for key in ("command", "args") for node in containers[0][key].items)[
                :200
            ],
            labels=_pairs(pod["metadata"]["labels"]),
            config_maps=tuple(dict.fromkeys(_config_maps(pod))),
        )
        facts = [declared, *(fact for container in containers for fact in _container_settings(container))]
        facts += (_plain(key, spec[key]) for key in ("replicas", "schedule") if spec[key].text)
    elif kind == "Service":
        facts = [replace(declared, labels=_pairs(spec["selector"]))]
        for port in spec["ports"].items:
            facts += (_plain(key, port[key]) for key in ("port", "targetPort", "nodePort") if port[key])
    elif kind == "Ingress":
        # It often has the name of the service that it leads to.
        own = name.text if "ingress" in name.text else f"{name.text}-ingress"
        return [replace(fact, service=own) for fact in (replace(declared, name=own), *_ingress_routes(spec))]
    elif kind == "ConfigMap":
        return [
            replace(fact, config_maps=(name.text,))
            for entry in document["data"].entries.values()
            # A value of many lines is a whole file.
            if "\n" not in entry.text.strip()
            for fact in setting(entry.key, entry.text, entry.lines, is_variable=entry.key.isupper())
        ]
    else:
        return []
    return [replace(fact, service=name.text) for fact in facts]


def chart_facts(document: Node) -> list[Fact]:
    name = document["name"]
    if not name.text or document["type"].text == "library":
        return []
    return [Fact("service", name.text, name.first, document.lines, owner="Chart")]


def _container_settings(container: Node) -> Iterator[Fact]:
    if container["image"]:
        yield _plain("image", container["image"])
    for port in container["ports"].items:
        if port["containerPort"]:
            yield _plain("containerPort", port["containerPort"])
    for variable in container["env"].items:
        name, value = variable["name"], variable["value"]
        for fact in setting(name.text, value.text, variable.lines, is_variable=True) if name.text else ():
            # An address is on the value's line.
            line = value.first if fact.kind == "link" else name.first
            key = variable["valueFrom"]["configMapKeyRef"]["key"].text
            yield replace(fact, line=line, members=(key,) if key else ())
    if container["resources"].entries:
        yield from tree_settings(container["resources"], "resources")


def _ingress_routes(spec: Node) -> Iterator[Fact]:
    for route in (path for rule in spec["rules"].items for path in rule["http"]["paths"].items):
        if target := route["backend"]["service"]["name"] or route["backend"]["serviceName"]:
            path = route["path"] or target
            name = f"ANY {route['path'].text or '/'}"
            yield Fact("endpoint", name, path.first, route.lines, target.text, "gateway")
            yield Fact("link", target.text, target.first, route.lines, target.text, "Ingress")


def _config_maps(pod: Node) -> Iterator[str]:
    references = ("configMapRef", "configMapKeyRef", "configMap")
    return (node["name"].text for node in pod.walk() if node.key in references)


def _plain(name: str, node: Node) -> Fact:
    """A setting whose value is no address, though an image's name may look like one."""
    return setting(name, node.text, node.lines)[0]


def _pairs(labels: Node) -> tuple[str, ...]:
    return tuple(f"{key}={label.text}" for key, label in labels.entries.items())
