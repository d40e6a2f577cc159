import pytest

from istok.rag.routes import prefixes_in, routes_in
from tests.support.evidence import CHI, NEST

GIN = """\
api := r.Group("/api")
v1 := api.Group("/v1")
v1.GET("/users", listUsers)
r.GET("/ping", ping)
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (CHI, ["POST /api/parcels/", "DELETE /api/parcels/{id}", "GET /healthz"]),
        (GIN, ["GET /api/v1/users", "GET /ping"]),
        (NEST, ["GET /:number/events", "POST "]),
        ('[HttpGet("{id}")]\npublic Item One(int id)\n[HttpPost]\npublic Item Add()', ["GET /{id}", "POST "]),
        ('@GetMapping\nList<Item> all()\n@PutMapping("/{id}")\nItem put()', ["GET ", "PUT /{id}"]),
        ('@Getter\nclass Item { String name = map.get("name"); }', []),
    ],
)
def test_routes_are_read_as_each_framework_declares_them(code, expected):
    assert [f"{''.join(route.methods)} {route.path}" for route in routes_in(code)] == expected


def test_a_controller_needs_no_leading_slash():
    assert prefixes_in(NEST) == ["/tracking"]
