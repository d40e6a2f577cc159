"""One project's issues, merge requests and wiki for the GitLab stand-in, with the fields of GitLab's API.

As in GitLab, a new comment moves its item's `updated_at`, and a deleted one lowers only `user_notes_count`.
"""

import itertools
from datetime import UTC, datetime, timedelta

_FEATURES = {"issues": "issues", "merge_requests": "merge_requests", "wikis": "wiki", "wiki_pages": "wiki"}


class Tracker:
    def __init__(self):
        # By iid. Each keeps its notes under "notes", which no reply shows.
        self.issues = {}
        self.merge_requests = {}
        # By slug.
        self.wikis = {}
        # The features that the token gets a 403 for.
        self.closed = set()
        # Every change takes ten minutes of this clock.
        self.clock = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
        self._ids = itertools.count(345)

    def open(self, kind, title, description=None, **fields):
        items, now = getattr(self, kind), self._tick()
        iid = max(items, default=0) + 1
        items[iid] = {
            **{"iid": iid, "title": title, "description": description, "state": "opened", "labels": []},
            **{"author": {"name": "user1"}, "created_at": now, "updated_at": now, "notes": []},
            **({"confidential": False} if kind == "issues" else {}),
            **fields,
        }
        return items[iid]

    def write(self, slug, content):
        page = {"slug": slug, "title": slug.rpartition("/")[2].replace("-", " "), "format": "markdown"}
        self.wikis[slug] = page | {"content": content, "wiki_page_meta_id": next(self._ids), "notes": []}
        return self.wikis[slug]

    def edit(self, item, **fields):
        item.update(fields, updated_at=self._tick())

    def comment(self, item, body, reply_to=None, **fields):
        number, now = next(self._ids), self._tick()
        note = {"id": number, "body": body, "author": {"name": "user2"}, "created_at": now, "system": False}
        note |= {"internal": False, "thread": reply_to["thread"] if reply_to else number, **fields}
        item["notes"].append(note)
        if "iid" in item:
            item["updated_at"] = now
        return note

    def answer(self, route, query, project):
        """The status and the body for what follows /projects/:id/."""
        feature = _FEATURES.get(route[0])
        if feature in self.closed or project.get(f"{feature}_access_level") == "disabled":
            return 403, {"message": "403 Forbidden"}
        match route:
            case ["issues" | "merge_requests" as kind]:
                return 200, [_shown(item) for item in _chosen(getattr(self, kind).values(), query)]
            case ["issues" | "merge_requests" as kind, iid, *rest] if int(iid) in getattr(self, kind):
                item = getattr(self, kind)[int(iid)]
                return 200, _discussions(item) if rest == ["discussions"] else _shown(item)
            case ["wikis"]:
                hidden = {"notes"} if query.get("with_content") else {"notes", "content"}
                return 200, [{key: page[key] for key in page.keys() - hidden} for page in self.wikis.values()]
            case ["wiki_pages", number, "notes"]:
                pages = [page for page in self.wikis.values() if page["wiki_page_meta_id"] == int(number)]
                return 200, pages[0]["notes"]
        return 404, {"message": "404 Not found"}

    def _tick(self):
        self.clock += timedelta(minutes=10)
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _chosen(items, query):
    if "updated_after" in query:
        since = datetime.fromisoformat(query["updated_after"])
        items = [item for item in items if datetime.fromisoformat(item["updated_at"]) >= since]
    if "confidential" in query:
        items = [item for item in items if item["confidential"] == (query["confidential"] == "true")]
    order = query.get("order_by", "created_at")
    return sorted(items, key=lambda item: item[order], reverse=query.get("sort") != "asc")


def _shown(item):
    count = sum(not note["system"] for note in item["notes"])
    return {key: value for key, value in item.items() if key != "notes"} | {"user_notes_count": count}


def _discussions(item):
    threads = {}
    for note in item["notes"]:
        threads.setdefault(note["thread"], []).append(note)
    return [
        {"id": f"{number:040x}", "individual_note": len(notes) == 1, "notes": notes}
        for number, notes in threads.items()
    ]
