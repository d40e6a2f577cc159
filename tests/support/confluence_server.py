"""Confluence on loopback, as Data Center or as Cloud, written from Atlassian's REST API documentation.

It has the current user, CQL search with its expansions and paging, restrictions, the trash and downloads.
"""

import itertools
import json
import re
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode

from tests.support.loopback import LoopbackServer, reply

TOKEN, USER = "confluence-test-token-0123456789", "user1@example.com"
_CQL = re.compile(
    r'(?:space="(?P<space>[^"]+)" and type in \((?P<types>[a-z,]+)\))?(?: and )?'
    r"(?:id in \((?P<ids>[0-9,]+)\))?(?: order by created)?"
)


@dataclass
class Item:
    id: int
    type: str
    title: str
    body: str | bytes
    space: str = "DEV"
    parent: "Item | None" = None
    number: int = 1
    # Who alone may view it, as ("user" or "group", name). The token's owner is user1, in the group staff.
    reader: tuple | None = None

    @property
    def ancestors(self):
        return [*self.parent.ancestors, self.parent] if self.parent else []

    @property
    def is_visible(self):
        return all(
            not each.reader or each.reader[1] in ("user1", "staff") for each in (*self.ancestors, self)
        )

    def edit(self, **fields):
        vars(self).update(fields, number=self.number + 1)


class MediaServer(LoopbackServer):
    """The other host that Cloud sends downloads to."""

    def __init__(self):
        super().__init__()
        self.files = {}

    def respond(self, environ, start_response):
        return reply(start_response, 200, self.files[environ["QUERY_STRING"]])


class ConfluenceServer(LoopbackServer):
    def __init__(self, media=None):
        """With `media` it is Cloud."""
        super().__init__()
        self.media = media
        self.context = "/wiki" if media else "/confluence"
        self.items = {}
        self.trash = {}
        self.most_results = 50
        # Ids that a listing misses, as when its pages shift.
        self.missed = set()
        self._ids = itertools.count(1001)

    @property
    def environment(self):
        user = {"CONFLUENCE_USER": USER} if self.media else {}
        return {"CONFLUENCE_URL": self.origin + self.context, "CONFLUENCE_TOKEN": TOKEN, **user}

    def add(self, title, body="", type="page", **fields):
        item = Item(next(self._ids), type, title, body, **fields)
        self.items[item.id] = item
        return item

    def attach(self, page, name, data):
        return self.add(name, data, "attachment", parent=page, space=page.space)

    def comment(self, page, text):
        return self.add(f"Re: {page.title}", f"<p>{text}</p>", "comment", parent=page)

    def delete(self, item):
        self.trash[item.id] = self.items.pop(item.id)

    def respond(self, environ, start_response):
        path = environ["PATH_INFO"].removeprefix(self.context)
        query = dict(parse_qsl(environ["QUERY_STRING"]))
        basic = "Basic " + b64encode(f"{USER}:{TOKEN}".encode()).decode()
        is_known = environ.get("HTTP_AUTHORIZATION") == (basic if self.media else f"Bearer {TOKEN}")
        status, body = 404, {"statusCode": 404, "message": "No content found"}
        match path.strip("/").split("/"):
            case _ if self.media and not is_known:
                status, body = 401, {"statusCode": 401, "message": "Unauthorized"}
            case ["rest", "api", "user", "current"]:
                status, body = 200, {"type": "known" if is_known else "anonymous"}
                body |= {"accountId": "5b10"} if self.media else {"username": "user1"}
            case ["rest", "api", "user"] if query.get("accountId" if self.media else "key") == "ff80":
                status, body = 200, {"type": "known", "displayName": "user3 <ops>"}
            case ["rest", "api", "content", "search"]:
                status, body = self._search(query)
            case ["rest", "api", "content", number, "restriction", "byOperation", "read"]:
                if (item := self.items.get(int(number))) and item.is_visible:
                    status, body = 200, self._restriction(item)
            case ["rest", "api", "content", number] if not self.media and query["status"] == "any":
                if (item := (self.items | self.trash).get(int(number))) and item.is_visible:
                    status, body = 200, self._shown(item, [])
            case ["api", "v2", kind, number] if self.media and "status=trashed" in environ["QUERY_STRING"]:
                item = (self.items | self.trash).get(int(number))
                if item and item.is_visible and kind == f"{item.type}s":
                    status, body = 200, {"id": number}
            case ["rest", "api", "content", _, "child", "attachment", name, "download"] if self.media:
                self.media.files[f"token={name}"] = self.items[int(name.removeprefix("att"))].body
                return reply(start_response, 302, headers={"Location": f"{self.media.origin}/?token={name}"})
            case ["download", "attachments", _, _]:
                return reply(
                    start_response, *(401,) if self.media else (200, self.items[int(query["id"])].body)
                )
        return reply(start_response, status, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def _search(self, query):
        cql = _CQL.fullmatch(query["cql"])
        found = [item for item in self.items.values() if item.is_visible]
        if cql["space"]:
            found = [item for item in found if item.space.lower() == cql["space"].lower()]
            if not found and self.media:
                return 404, {"statusCode": 404, "message": f"No space with key : {cql['space']}"}
            found = [item for item in found if item.type in cql["types"].split(",")]
        ids = set(map(int, cql["ids"].split(","))) if cql["ids"] else self.items.keys() - self.missed
        found = [item for item in found if item.id in ids]
        place = "cursor" if self.media else "start"
        start, size = int(query.get(place, 0)), min(int(query.get("limit", 25)), self.most_results)
        links = {"base": "https://wiki.invalid", "context": self.context}
        if start + size < len(found):
            links["next"] = (
                f"/rest/api/content/search?{urlencode({**query, 'limit': size, place: start + size})}"
            )
        results = [self._shown(item, query["expand"].split(",")) for item in found[start : start + size]]
        return 200, {"results": results, "limit": size, "size": len(results), "_links": links}

    def _shown(self, item, expand):
        when = f"2026-03-{item.number:02}T10:00:00.000{'Z' if self.media else '+03:00'}"
        expandable = {
            "space": {"key": item.space},
            "version": {"number": item.number, "when": when, "by": {"displayName": "user2"}},
            "ancestors": [{"id": str(each.id), "type": each.type} for each in item.ancestors],
            "container": item.parent and {"id": str(item.parent.id)},
        }
        shown = {name: value for name, value in expandable.items() if name in expand}
        shown |= {"id": str(item.id), "type": item.type, "status": "current", "title": item.title}
        shown["_links"] = {"webui": f"/pages/viewpage.action?pageId={item.id}"}
        if {f"restrictions.read.restrictions.{kind}" for kind in ("user", "group")} <= set(expand):
            shown["restrictions"] = {"read": self._restriction(item)}
        if "body.storage" in expand:
            shown["body"] = {"storage": {"value": item.body, "representation": "storage"}}
        if item.type == "attachment":
            shown |= {
                "id": f"{'att' if self.media else ''}{item.id}",
                "extensions": {"fileSize": len(item.body)},
            }
            download = f"/download/attachments/{item.parent.id}/{quote(item.title)}?id={item.id}"
            shown["_links"]["download"] = download
        return shown

    def _restriction(self, item):
        kind, name = item.reader or (None, None)
        readers = {each: {"results": [{"name": name}] * (each == kind)} for each in ("user", "group")}
        return {"operation": "read", "restrictions": readers}
