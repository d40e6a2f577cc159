"""GitLab on loopback: real `git http-backend` for the repositories, and a stand-in for the REST lists."""

import itertools
import json
import os
import shutil
import subprocess
from base64 import b64encode
from collections import defaultdict
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.gitlab_tracker import Tracker
from tests.support.loopback import LoopbackServer, reply

TOKEN = "glpat-test-token-0123456789"
SUB_PATH = "/gitlab"


def git(folder, *arguments):
    identity = ("-c", "user.name=user1", "-c", "user.email=user1@example.com")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", str(folder), *identity, *arguments]
    return os.fsdecode(
        subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    ).strip()


def commit(folder, files, message="change", author="user1", date=None):
    """Commit {path: text, bytes or None to delete}, in a new repository if need be. Gives the commit."""
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "--initial-branch=main", "--template=")
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    git(folder, "add", "--all", "--force")
    details = [f"--author={author} <someone@example.com>", *([f"--date={date}T12:00:00Z"] if date else [])]
    git(folder, "commit", "--allow-empty", f"--message={message}", *details)
    return git(folder, "rev-parse", "HEAD")


class GitLabServer(LoopbackServer):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        # By full path: the project's working copy, and its fields in the REST replies.
        self.repositories = {}
        self.projects = {}
        self.users = {"user1"}
        self.public = set()
        # The token's role, Reporter by default.
        self.role = 20
        self.shared_into = {}
        # Projects that the lists miss, as when the pages shift.
        self.missed = set()
        # GitLab writes its own idea of its address into links.
        self.advertised = None
        self.git_bytes_sent = 0
        # The present path of a project or a group, by a path that it had.
        self.redirects = {}
        self._trackers = defaultdict(Tracker)
        self._ids = itertools.count(101)

    @property
    def url(self):
        return self.origin + SUB_PATH

    def push(self, path, files, *details):
        self.add(path, self.repositories.get(path) or self.folder / f"{path}.{next(self._ids)}")
        return commit(self.repositories[path], files, *details)

    def add(self, path, repository, **fields):
        self.repositories[path] = repository
        self.redirects.pop(path, None)
        number = self.projects[path]["id"] if path in self.projects else next(self._ids)
        self.projects[path] = {"id": number, "path_with_namespace": path, "default_branch": "main", **fields}

    def tracker(self, path):
        """The project's issues, merge requests and wiki."""
        return self._trackers[self.projects[path]["id"]]

    def delete(self, path):
        del self.projects[path]
        shutil.rmtree(self.repositories.pop(path))

    def rename(self, old, new, **fields):
        """Of a project or a group."""
        for path in [path for path in self.projects if f"{path}/".startswith(f"{old}/")]:
            before = self.projects.pop(path)
            del before["path_with_namespace"]
            self.redirects[path] = new + path.removeprefix(old)
            self.add(self.redirects[path], self.repositories.pop(path), **before | fields)
        self.redirects[old] = new

    def respond(self, environ, start_response):
        path = urlsplit(environ["REQUEST_URI"]).path.removeprefix(SUB_PATH)
        if not path.startswith("/api/v4/"):
            return self._git(environ, start_response, unquote(path))
        token = environ.get("HTTP_PRIVATE_TOKEN")
        if token not in (None, TOKEN):
            return reply(start_response, 401, b'{"message": "401 Unauthorized"}')
        visible = [name for name in self.projects if token or name in self.public]
        kind, name, *rest = (unquote(part) for part in path.removeprefix("/api/v4/").split("/"))
        if kind == "projects" and self.redirects.get(name) in visible:
            number = self.projects[self.redirects[name]]["id"]
            moved = {"Location": f"{self.advertised or self.url}/api/v4/projects/{number}"}
            return reply(start_response, 301, headers=moved)
        by_id = {str(fields["id"]): one for one, fields in self.projects.items()}
        name = by_id.get(name) or self.redirects.get(name, name)
        query = dict(parse_qsl(environ["QUERY_STRING"]))
        if kind == "projects" and not rest:
            for project in visible:
                if project.lower() == name.lower():
                    roles = {"project_access": None, "group_access": {"access_level": self.role}}
                    fields = self._fields(project) | ({"permissions": roles} if token else {})
                    return reply(start_response, 200, json.dumps(fields).encode())
        elif kind == "projects" and name in visible:
            status, found = self.tracker(name).answer(rest, query, self.projects[name])
            if isinstance(found, list) and rest != ["wikis"]:
                return self._page(start_response, path, query, found)
            return reply(start_response, status, json.dumps(found).encode())
        elif rest == ["projects"] and (kind == "users") == (name in self.users):
            inside = [one for one in self.projects if one.lower().startswith(f"{name.lower()}/")]
            if inside:
                if query.get("include_subgroups") != "true":
                    inside = [one for one in inside if one.count("/") == name.count("/") + 1]
                if query.get("with_shared") != "false":
                    inside += self.shared_into.get(name, [])
                listed = [one for one in inside if one in visible and one not in self.missed]
                return self._page(start_response, path, query, [self._fields(one) for one in listed])
        return reply(start_response, 404, b'{"message": "404 Not Found"}')

    def _fields(self, project):
        return {**self.projects[project], "http_url_to_repo": f"{self.advertised or self.url}/{project}.git"}

    def _page(self, start_response, path, query, items):
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        headers = {"X-Total": str(len(items))}
        if page * size < len(items):
            following = urlencode({**query, "page": page + 1})
            headers["Link"] = f'<{self.advertised or self.url}{path}?{following}>; rel="next"'
        return reply(
            start_response, 200, json.dumps(items[(page - 1) * size : page * size]).encode(), headers
        )

    def _git(self, environ, start_response, path):
        project, _, rest = path.lstrip("/").partition(".git/")
        expected = "Basic " + b64encode(f"oauth2:{TOKEN}".encode()).decode()
        if project not in self.public and environ.get("HTTP_AUTHORIZATION") != expected:
            return reply(start_response, 401, headers={"WWW-Authenticate": 'Basic realm="GitLab"'})
        passed = (
            "REQUEST_METHOD",
            "QUERY_STRING",
            "CONTENT_TYPE",
            "HTTP_GIT_PROTOCOL",
            "HTTP_CONTENT_ENCODING",
        )
        variables = {
            **{name: environ[name] for name in passed if name in environ},
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.repositories[project]),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/.git/{rest}",
        }
        command = ["git", "-c", "uploadpack.allowFilter=true", "http-backend"]
        output = subprocess.run(
            command, env=variables, input=environ["wsgi.input"].read(), capture_output=True
        )
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.git_bytes_sent += len(body)
        return reply(start_response, int(headers.pop("Status", "200")[:3]), body, headers)
