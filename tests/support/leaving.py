"""A client that sends a request and does not stay for the reply."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection


@contextmanager
def abandoned(client, path, body, headers=()):
    """The request is open until the block ends."""
    with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        connection.request(
            "POST", path, json.dumps(body), {"Content-Type": "application/json", **dict(headers)}
        )
        yield
