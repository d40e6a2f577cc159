"""The route that gives the map of a team's systems."""

from fastapi import APIRouter, Request, Response

from istok.api.auth.access import CurrentCaller
from istok.api.http.errors import documented
from istok.rag.systems import listing
from istok.rag.values import Scope

router = APIRouter(prefix="/api/v1", responses=documented(401, 403, 503))


@router.get("/services", response_model=listing.MapListing, tags=["sources"])
def list_services(request: Request, caller: CurrentCaller) -> Response:
    """The services in the files you may read, with their endpoints, settings, tables and calls."""
    found = listing.list_services(request.app.state.database, Scope(allowed=caller.limit))
    # Written out in this thread: FastAPI would do it on the event loop, and a large map is megabytes.
    return Response(found.model_dump_json(), media_type="application/json")
