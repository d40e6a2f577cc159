"""Ingesting small repositories, and reading their map."""

from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.store.rows import uri_filter
from istok.rag.systems.system_map import load_map


def current_map(*within):
    with open_base().database.reading() as connection:
        return load_map(connection, uri_filter(map(uris.file_uri, within)) if within else None)


def services_of(*folders):
    """Ingests the folders, each as a source, and gives the whole map's services by name."""
    assert not ingest(open_base(), [str(folder) for folder in folders]).problems
    return {service.name: service for service in current_map().services}


def names(facts):
    return [each.fact.name for each in facts]


def targets(service):
    return list(dict.fromkeys(link.target for link in service.calls))


def workload(name, image="", env="", more=""):
    return f"""apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  template:
    metadata:
      labels: {{app: "{name}"}}
    spec:
      containers:
      - name: server
        image: {image or name}
        env: [{env}]
        {more}
"""
