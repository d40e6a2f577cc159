"""Evidence made from files' text by the real readers, with no store and no retrieval."""

import re

from markdown_it import MarkdownIt

from istok.config import Settings
from istok.rag import uris
from istok.rag.answers.check.checking import Check
from istok.rag.encoders.loading import Encoders
from istok.rag.formats.dispatch import read_file
from istok.rag.values import Document, Evidence, Hit

MARKDOWN = MarkdownIt("commonmark").enable("table")

INVOICES = '''\
from fastapi import APIRouter, HTTPException

router = APIRouter(prefix="/api/v1/invoices")
MAX_PAGE_SIZE = 100
PAYMENT_TIMEOUT_SECONDS = 1800


class InvoiceIn(BaseModel):
    customer_id: int
    amount: Decimal
    currency: str = "RUB"


@router.post("", status_code=201)
def create_invoice(body: InvoiceIn):
    """Create a draft invoice for a customer."""
    return store.add(body)


@router.get("/{invoice_id}")
def get_invoice(invoice_id: int):
    """Return one invoice, or 404 if there is none."""
    return store.get(invoice_id)


@router.get("")
def list_invoices(status: str | None = None, limit: int = 20):
    """List invoices, newest first."""
    return store.list(status, min(limit, MAX_PAGE_SIZE))


@router.post("/{invoice_id}/cancel")
def cancel_invoice(invoice_id: int, reason: str):
    """Cancel an unpaid invoice. A paid one gives 409."""
    return store.cancel(invoice_id, reason)
'''

CHI = """\
package api

func (s *Server) Routes() chi.Router {
\tr.Route("/api/parcels", func(r chi.Router) {
\t\tr.Post("/", s.createParcel)
\t\tr.Delete("/{id}", s.cancelParcel)
\t})
\tr.Get("/healthz", s.health)
}

// cancelParcel cancels a parcel that is not picked up yet.
func (s *Server) cancelParcel(w http.ResponseWriter, r *http.Request) {
\twriteError(w, http.StatusConflict, "SHP_2004")
}
"""

NEST = """\
@Controller('tracking')
export class EventsController {
  /** Returns the parcel's events, newest first. */
  @Get(':number/events')
  list(@Param('number') number: string) {}

  @Post()
  subscribe(@Body() dto: SubscribeDto) {}
}
"""


def evidence_of(files, **fields):
    """Every chunk of {name: text}, in order."""
    hits = []
    for name, text in files.items():
        chunks = read_file(name, text.encode()).chunks
        document = Document(f"file:///kb/{uris.encode(name)}", name)
        for position, chunk in enumerate(chunks):
            hits.append(Hit(str(len(hits) + 101), chunk, document, position, len(chunks)))
    return Evidence(tuple(hits), **fields)


def without_encoders():
    return Encoders(Settings(ISTOK_EMBEDDER="none", ISTOK_RERANKER="none"))


def check_of(evidence, question="Что известно?", *, style="concise", encoders=None, review=False):
    encoders = encoders or without_encoders()
    return Check(question, evidence, mode="rag", style=style, encoders=encoders, review=review)


def checked(draft, evidence, question="Что известно?", *, reviewer=None, cut_off=None, **options):
    """`reviewer` is a function from the review's request to its reply."""
    check = check_of(evidence, question, review=reviewer is not None, **options)
    check.draft = draft
    check.end_draft(cut_off)
    if review := check.start_review():
        review.reply = reviewer(review.request)
    return check.finish("scripted")


def verdicts(*said):
    """A reviewer that gives these verdicts to the claims in order, and the last one to all the rest."""

    def review(request):
        ids = re.findall(r"(?m)^([a-z]{4}-\d+) \(", request)
        return "\n".join(f"{name} {said[min(index, len(said) - 1)]}" for index, name in enumerate(ids))

    return review


def body_of(answer):
    return re.split(r"\n\n\*\*(?:Источники|Sources)\*\*\n\n", answer.answer)[0]


def assert_sound(answer, evidence):
    """Markers, source list and JSON agree, quotes are real, and a renderer would load nothing."""
    if not answer.found:
        assert answer.answer.startswith("Я не знаю: данные не найдены.")
        assert answer.citations == []
        return
    body, sources = re.split(r"\n\n\*\*(?:Источники|Sources)\*\*\n\n", answer.answer)
    assert answer.citations
    assert sources.split("\n\n") == [f"[{citation.n}] {citation.uri}" for citation in answer.citations]
    for citation in answer.citations:
        hit = evidence.hits[citation.n - 1]
        assert citation.chunk_id == hit.chunk_id
        assert citation.quote.strip()
        assert citation.quote in hit.chunk.text
    blocks = MARKDOWN.parse(answer.answer)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    assert not {token.type for token in tokens} & {"image", "link_open", "html_inline", "html_block"}
    assert blocks[-2].content == sources.split("\n\n")[-1]
    shown = [token for block in MARKDOWN.parse(body) for token in block.children or ()]
    prose = " ".join(token.content for token in shown if token.type == "text")
    assert {int(n) for n in re.findall(r"\[(\d+)\]", prose)} == {citation.n for citation in answer.citations}
