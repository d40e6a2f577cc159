"""Links to a repository's files, lines and commits, in the forms of the well-known git servers."""

from dataclasses import dataclass
from urllib.parse import quote

from istok.rag.values import Document


@dataclass(frozen=True, slots=True)
class LinkForm:
    file: str
    commit: str
    line: str
    # What follows `line` for a range.
    to_line: str


GITLAB = LinkForm("/-/blob/{commit}/", "/-/commit/{commit}", "#L{}", "-{}")
# The queries turn off the rendering of Markdown, which has no line numbers.
GITEA = LinkForm("/src/commit/{commit}/", "/commit/{commit}", "?display=source#L{}", "-L{}")
GITHUB = LinkForm("/blob/{commit}/", "/commit/{commit}", "?plain=1#L{}", "-L{}")
BITBUCKET = LinkForm("/src/{commit}/", "/commits/{commit}", "#lines-{}", ":{}")
FORMS_BY_HOST = {
    "gitlab.com": GITLAB,
    "github.com": GITHUB,
    "codeberg.org": GITEA,
    "gitea.com": GITEA,
    "bitbucket.org": BITBUCKET,
}


@dataclass(frozen=True, slots=True)
class WebPages:
    """A repository on the web."""

    address: str
    form: LinkForm

    def file(self, commit: str, path: str) -> str:
        return self.address + self.form.file.format(commit=commit) + quote(path, errors="surrogateescape")

    def commit(self, commit: str) -> str:
        return self.address + self.form.commit.format(commit=commit)


def line_link(document: Document, first: int, last: int) -> str | None:
    """The document's link, to these lines if it is a file of a repository."""
    url = document.url or ""
    # GitLab's form holds GitHub's, so it is tried first.
    for form in (GITLAB, GITEA, GITHUB, BITBUCKET):
        if document.commit and form.file.format(commit=document.commit) in url:
            return url + form.line.format(first) + (form.to_line.format(last) if last != first else "")
    return document.url
