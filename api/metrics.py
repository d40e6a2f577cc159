"""GET /metrics: this process's counters, and the state of each source's sync as the base has it."""

from collections.abc import Iterator
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from istok.api.auth.access import AdminCaller
from istok.api.http.errors import documented
from istok.config.metrics import REGISTRY
from istok.rag.store.documents.origins import Origin, load_origins

router = APIRouter()


class _Syncs(Collector):
    def __init__(self, origins: list[Origin]) -> None:
        self._origins = [origin for origin in origins if not origin.forgotten]

    def collect(self) -> Iterator[Metric]:
        age = GaugeMetricFamily(
            "istok_sync_age_seconds", "The time since a source's last finished sync.", labels=["source"]
        )
        failed = GaugeMetricFamily(
            "istok_sync_incomplete", "1 when a source's last sync failed or is under way.", labels=["source"]
        )
        for origin in self._origins:
            # A source that has never synced is older than any alert's limit.
            seconds = (
                (datetime.now(UTC) - origin.synced_at).total_seconds() if origin.synced_at else float("inf")
            )
            age.add_metric([origin.root], seconds)
            failed.add_metric([origin.root], origin.error is not None)
        yield from (age, failed)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **documented(401, 403, 503)},
    tags=["operation"],
)
def read_metrics(request: Request, _: AdminCaller) -> Response:
    """Prometheus's text format, for administrators."""
    now = CollectorRegistry()
    now.register(_Syncs(load_origins(request.app.state.database)))
    ProcessCollector(registry=now)
    return Response(generate_latest(REGISTRY) + generate_latest(now), media_type=CONTENT_TYPE_PLAIN_0_0_4)
