import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.rag.formats.dispatch import read_file
from tests.support.chunks import assert_faithful, chunks_of
from tests.support.systems import workload

COMPOSE = """version: "3"
x-common: &common
  environment:
    BROKER: amqp://rabbit:5672
services:
  # Takes the orders.
  orders:
    <<: *common
    build: ./orders
    ports:
      - 8082:8082
      # - 5005:5005
    # restart: always

  # Keeps them.
  db:
    image: postgres:17
    environment: [POSTGRES_DB=shop]
"""
OPENAPI = {
    "openapi": "3.1.0",
    "info": {"title": "Shop"},
    "servers": [{"url": "https://shop.example/v1/"}],
    "paths": {
        "/orders/{id}": {
            "parameters": [{"$ref": "#/components/parameters/Id"}],
            "put": {
                "operationId": "saveOrder",
                "requestBody": {"content": {"a/b": {"schema": {"$ref": "#/components/schemas/Order"}}}},
                "responses": {
                    "200": {"$ref": "#/components/responses/Saved"},
                    "400": {"schema": {"$ref": "x/E"}},
                },
            },
            "delete": {"responses": {}},
        }
    },
    "components": {
        "parameters": {"Id": {"name": "id"}},
        "responses": {"Saved": {"content": {"a/b": {"schema": {"$ref": "#/components/schemas/Receipt"}}}}},
        "schemas": {"Order": {"properties": {"item": {}, "count": {}}}},
    },
}
PROTO = """syntax = "proto3";
// Keeps what a user has picked.
service Cart {
  rpc Add(shop.Item /* one */) returns (stream Total) {
    option (google.api.http) = { post: "/v1/cart" body: "*" };
  }
}
message Item {
  string sku = 1;
  oneof size { int32 grams = 2; }
  message Note { string text = 1; }
}
"""
SQL = """-- Who buys.
CREATE TABLE users (id int);
CREATE INDEX by_id ON users (id);
COMMENT ON COLUMN public.users.id IS 'a; b';

CREATE TABLE orders (id int);
"""


def facts_of(name, text, kind):
    data = text if isinstance(text, bytes) else text.encode()
    return [fact for fact in read_file(name, data).facts if fact.kind == kind]


def outline(name, text):
    chunks = chunks_of(name, text)
    assert_faithful(text, chunks)
    return [(chunk.heading, chunk.places[0], chunk.places[-1]) for chunk in chunks]


def test_each_compose_service_is_a_chunk_with_its_comments():
    assert outline("compose.yml", COMPOSE)[1:] == [
        ("services > orders", "L5", "L13"),
        ("services > db", "L15", "L18"),
    ]


def test_a_compose_service_has_its_ports_and_the_variables_that_it_merges_in():
    settings = [
        (each.service, each.name, each.value, each.line) for each in facts_of("a.yml", COMPOSE, "setting")
    ]
    assert settings == [
        ("orders", "ports", "8082:8082", 11),
        ("orders", "BROKER", "amqp://rabbit:5672", 4),
        ("db", "image", "postgres:17", 17),
        ("db", "POSTGRES_DB", "shop", 18),
    ]
    assert [each.name for each in facts_of("a.yml", COMPOSE, "link")] == ["rabbit"]


def test_a_long_kubernetes_object_is_cut_between_its_containers():
    env = "".join(f"\n          {{name: KEY_{number}, value: some-long-value}}," for number in range(20))
    text = workload("vote", env=env) + f"      - name: proxy\n        env: [{env}]\n---\n" + workload("db")
    assert outline("a.yaml", text) == [
        ("Deployment vote", "L1", "L33"),
        ("Deployment vote > spec > template > spec > containers > proxy", "L35", "L56"),
        ("Deployment db", "L57", "L70"),
    ]


@pytest.mark.parametrize("indent", [2, "\t"])
def test_openapi_gives_operations_with_their_full_paths_and_types(indent):
    text = json.dumps(OPENAPI, indent=indent)
    put, delete = facts_of("api.json", text, "endpoint")
    assert (put.name, put.value) == ("PUT /v1/orders/{id}", "saveOrder")
    assert (put.takes, put.returns) == (("Order",), ("Receipt",))
    assert '"delete"' in text.split("\n")[delete.line - 1]
    assert facts_of("api.json", text, "definition")[0].name == "Order"
    assert {put.name, delete.name, "Order"} <= {heading for heading, *_ in outline("api.json", text)}


def test_proto_gives_methods_and_messages():
    endpoints = [
        (each.name, each.line, each.takes, each.returns) for each in facts_of("a.proto", PROTO, "endpoint")
    ]
    assert endpoints == [("Cart/Add", 4, ("Item",), ("Total",)), ("POST /v1/cart", 5, ("Item",), ("Total",))]
    types = {each.name: each.owner for each in facts_of("a.proto", PROTO, "definition")}
    assert types == {"Cart": "", "Item": "", "Note": "Item"}
    assert outline("a.proto", PROTO) == [("Cart", "L1", "L7"), ("Item", "L8", "L12")]


def test_a_table_is_a_chunk_with_its_comments_and_indexes():
    assert outline("a.sql", SQL) == [("users", "L1", "L4"), ("orders", "L6", "L6")]
    assert facts_of("0001.down.sql", SQL, "table") == []


@pytest.mark.parametrize("name", ["a.yaml", "a.proto", "a.sql"])
def test_a_licence_is_a_chunk_apart(name):
    mark, body = {"a.yaml": ("#", COMPOSE), "a.proto": ("//", PROTO), "a.sql": ("--", SQL)}[name]
    notice = f"{mark} Copyright 2026 The Shop Authors. All rights reserved.\n" * 3
    assert outline(name, f"{notice}\n{body}")[0] == ("Licence header", "L1", "L3")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yml", "# note\n\ndb:\n  url: jdbc:mysql://store:3306/a"),
        ("a.properties", "# note\na=1\\\n  2\ndb.url = jdbc:mysql://store:3306/a"),
        ("appsettings.json", '{\n// note\n"db": {\n"url": "Server=store;Database=a"}}'),
        (".env.example", "# note\n\n\nexport DB_HOST='store'"),
        ("Dockerfile", "FROM a\nENV BUILD_HOST=other\nFROM b\nENV DB=store:5432"),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_setting_with_an_address_is_a_link_at_its_line(name, text, encoding, line_end):
    data = text.replace("\n", line_end).encode(encoding)
    assert [(each.name, each.line) for each in facts_of(name, data, "link")] == [("store", 4)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.yml",
            "spring.cloud.gateway.routes:\n- uri: lb://vets\n  predicates: ['Path=/a/**,/b', Method=GET]",
        ),
        (
            "a.properties",
            "".join(
                f"spring.cloud.gateway.routes[0].{line}\n"
                for line in ("uri=lb://vets", "predicates[0]=Path=/a/**,/b", "predicates[1]=Method=GET")
            ),
        ),
    ],
)
def test_a_gateway_s_routes_are_endpoints(name, text):
    routes = [(each.name, each.value) for each in facts_of(name, text, "endpoint")]
    assert routes == [("GET /a/**", "lb://vets"), ("GET /b", "lb://vets")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a: optional:configserver:${URL:http://config:8888/}", ["config"]),
        ("a: ${HOST:${OTHER:-cart}}:${PORT}", ["cart"]),
        ("a: http://one:8761/eureka,http://two:8761/eureka", ["one", "two"]),
        ("a: -Dproxy=gate:3128 -Xmx1g", ["gate"]),
        ("a: amqp://user:word@rabbit/", ["rabbit"]),
        ("db.host: store", ["store"]),
        ("db.name: store", []),
        ("db.host: localhost", []),
    ],
)
def test_the_hosts_in_a_value(line, expected):
    assert [each.name for each in facts_of("a.yml", line, "link")] == expected


def test_a_broken_document_costs_only_its_own_facts():
    text = f"a: [unclosed\n---\n# one\u2028line\n{workload('vote')}"
    assert [(each.name, each.line) for each in facts_of("a.yaml", text, "service")] == [("vote", 7)]
    assert "unclosed" in chunks_of("a.yaml", text)[0].text


def test_a_private_key_is_masked_in_a_setting_too():
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    lines = key.decode().split("\n")
    [fact] = facts_of("a.yml", "key: |\n  " + "\n  ".join(lines), "setting")
    assert "[key]" in fact.value
    assert lines[2][:20] not in fact.value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.yaml",
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(2000)),
        ),
        ("a.yaml", "{{ " * 30_000),
        ("a.json", "[" * 100_000),
        ("a.json", '"\\' * 50_000),
        ("a.proto", "message A { " * 2000),
        ("a.sql", "CREATE TABLE a " + "(" * 5000),
        ("a.yaml", "".join(f"key{n}: {{a: {n}}}\n" for n in range(10_000))),
    ],
    ids=["aliases", "actions", "nesting", "escapes", "messages", "parentheses", "data"],
)
def test_a_file_that_swells_or_nests_without_end_is_read_as_text(name, text):
    reading = read_file(name, text.encode())
    assert len(reading.facts) <= 1
    assert_faithful(text, reading.chunks)


SAMPLES = {
    "compose.yml": COMPOSE,
    "k8s.yaml": workload("{{ .Values.name }}", env="{name: A, value: 'b:80'}"),
    "api.json": json.dumps(OPENAPI, indent=1),
    "a.proto": PROTO,
    "a.sql": SQL,
    "pom.xml": "<project>\n<artifactId>a</artifactId>\n</project>",
    "pyproject.toml": "[project]\nname = 'a'\n[tool.poetry]\n",
    "Dockerfile": "FROM a\nENV A='b c' \\\n D=e\nEXPOSE 80",
}
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(["", "\n", "- ", *"{}[]():;'\"*&=."])),
    max_size=3,
)


@pytest.mark.parametrize("name", SAMPLES)
@given(edits=EDITS)
def test_a_damaged_file_keeps_its_text_and_its_facts_stay_within_it(name, edits):
    text = SAMPLES[name]
    for share, dropped, put in edits:
        at = int(share * len(text))
        text = text[:at] + put + text[at + dropped :]
    reading = read_file(name, text.encode())
    assert_faithful(text, reading.chunks)
    assert all(1 <= fact.line <= text.count("\n") + 1 for fact in reading.facts)
