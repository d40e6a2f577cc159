import json

import pytest

from istok.rag import uris
from tests.support.entry_points import run_istok
from tests.support.indexed import indexed_hits
from tests.support.systems import current_map, names, services_of, targets, workload

pytestmark = pytest.mark.usefixtures("no_encoders")

CODE = "def run():\n    pass\n"
ROUTE = "from flask import Flask\napp = Flask(__name__)\n\n@app.get('/bills')\ndef bills():\n    pass\n"
DOCKERFILE = "FROM python\nEXPOSE 80\n"


def pom(name, packaging="jar"):
    return f"<project><artifactId>{name}</artifactId><packaging>{packaging}</packaging></project>"


SHOP = {
    "pom.xml": pom("shop", "pom"),
    "docker/Dockerfile": DOCKERFILE,
    "compose.yml": """services:
  orders:
    image: acme/shop-orders:1.2
    container_name: orders-1
    depends_on: [db]
  gateway:
    image: acme/shop-gateway
    depends_on: [orders]
  db:
    image: postgres
""",
    "common/pom.xml": pom("common"),
    "common/src/main/java/Money.java": "class Money {}",
    "shop-orders/pom.xml": pom("shop-orders"),
    "shop-orders/src/main/java/db/Store.java": "class Store {}",
    "shop-orders/src/main/resources/schema.sql": "CREATE TABLE orders (id int, total int);",
    "shop-orders/src/test/resources/application.yml": "spring.application.name: stub\nurl: http://gateway",
    "edge/pom.xml": pom("edge"),
    "edge/src/main/java/Edge.java": "class Edge {}",
    "edge/src/main/resources/application.yml": """spring:
  application.name: gateway
  cloud.gateway.routes:
  - uri: lb://orders
    predicates: [Path=/api/orders/**]
docs: https://orders.example.com
""",
    "reports/daily.sql": "CREATE TABLE totals (day date);",
}


def labels():
    found = current_map()
    return {
        (hit.document.path, hit.chunk.heading): getattr(found.service_of(hit), "name", None)
        for hit in indexed_hits()
    }


@pytest.mark.team
def test_declarations_of_one_service_are_merged_and_libraries_are_left_out(write_files):
    shop = write_files(SHOP, "shop")
    services = services_of(shop)
    assert list(services) == ["db", "gateway", "orders"]
    orders, gateway = services["orders"], services["gateway"]
    assert set(orders.aliases) == {"shop-orders", "orders-1"}
    assert (orders.folders, gateway.folders) == (
        (uris.file_uri(shop / "shop-orders"),),
        (uris.file_uri(shop / "edge"),),
    )
    assert names(orders.tables) == ["orders"]
    assert names(gateway.endpoints) == ["ANY /api/orders/**"]
    assert (targets(orders), services["db"].aliases) == (["db"], ("postgres",))
    callers = [(link.source, link.stated.uri.rpartition("/")[2]) for link in orders.callers]
    assert callers == [("gateway", "application.yml#L4"), ("gateway", "compose.yml#L8")]
    assert names(current_map().unowned) == ["EXPOSE", "totals"]
    found = labels()
    assert found["compose.yml", "services > db"] == "db"
    assert found["shop-orders/src/main/java/db/Store.java", "Store"] == "orders"
    assert found["common/src/main/java/Money.java", "Money"] is None


@pytest.mark.parametrize("is_one_source", [False, True])
def test_namesakes_of_two_repositories_stay_apart_while_a_link_crosses(write_files, is_one_source):
    def repository(name, variables, more=""):
        compose = (
            f"services:\n  app: {{build: ., environment: [{variables}]}}\n  db: {{image: mysql}}\n{more}"
        )
        return write_files({"compose.yml": compose, "main.py": CODE}, f"all/{name}")

    billing = repository("billing", "DB_HOST=db", "  redis:\n    image: redis\n")
    mail = repository("mail", "DB_HOST=db, CACHE_HOST=redis, 'BILLING=http://billing.pay.svc:80'")
    services = services_of(*([mail.parent] if is_one_source else [billing, mail]))
    assert list(services) == ["billing", "billing/db", "mail", "mail/db", "redis"]
    assert targets(services["billing"]) == ["billing/db"]
    assert targets(services["mail"]) == ["mail/db", "billing"]


def test_manifests_in_another_repository_deploy_the_service_that_their_image_is_named_after(write_files):
    selector = "apiVersion: v1\nkind: Service\nmetadata: {name: pay}\nspec: {selector: {app: billing-api}}\n"
    addresses = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hosts}\ndata: {PAY: 'pay:80'}\n"
    manifests = [
        workload("billing-api", "registry.example:5000/billing:2"),
        workload("mailer", more="envFrom: [{configMapRef: {name: hosts}}]"),
    ]
    infra = write_files({"all.yaml": "---\n".join([*manifests, selector, addresses])}, "infra")
    billing = write_files({"Dockerfile": DOCKERFILE, "main.py": CODE}, "billing")
    services = services_of(infra, billing)
    assert list(services) == ["billing-api", "mailer"]
    assert services["billing-api"].folders == (uris.file_uri(billing),)
    assert targets(services["mailer"]) == ["billing-api"]


def test_a_worker_built_from_the_same_folder_is_another_service(write_files):
    compose = "services:\n  worker: {build: ./api}\n  api: {build: ./api}\n"
    services = services_of(
        write_files({"compose.yml": compose, "api/a.py": CODE, "api/a.sql": "CREATE TABLE a (b int)"})
    )
    assert {name: names(each.tables) for name, each in services.items()} == {"api": ["a"], "worker": []}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "go.mod": "module a.example/pay/v2",
                "cmd/api/main.go": "package main",
                "cmd/api/Dockerfile": DOCKERFILE,
            },
            ["kb"],
        ),
        ({"go.mod": "module a.example/pay", "a.go": "package a", "deploy/Dockerfile": DOCKERFILE}, ["kb"]),
        ({"go.mod": "module a.example/pay", "a.go": "package a"}, []),
        ({"a/pyproject.toml": "[project]\nname = 'x'", "a/a.py": CODE, "a/tests/Dockerfile": DOCKERFILE}, []),
        ({"web/package.json": '{"name": "@acme/site", "scripts": {"start": "node ."}}'}, ["web"]),
        (
            {
                "cart/src/Cart.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web"/>',
                "lib/Lib.csproj": "<Project/>",
            },
            ["cart"],
        ),
        ({"app/routes.py": ROUTE}, ["kb"]),
        ({"billing/README.md": "Bills.", "billing/app/routes.py": ROUTE}, ["billing"]),
        ({"api.yaml": "openapi: 3.0.0\ninfo: {}\npaths: {/a: {get: {}}}"}, ["kb"]),
    ],
)
def test_a_project_is_a_service_if_it_is_run_or_has_endpoints(write_files, files, expected):
    assert list(services_of(write_files(files))) == expected


def test_a_helm_chart_s_values_name_its_workloads(write_files):
    env = "{name: CART, value: '{{ .Values.cart.name }}:7070'}"
    files = {
        "shop/Chart.yaml": "apiVersion: v2\nname: shop",
        "shop/values.yaml": "cart:\n  name: basket\nfront:\n  name: front\n  replicas: 3",
        "shop/templates/cart.yaml": "{{- if .Values.on }}\n"
        + workload("{{ .Values.cart.name }}")
        + "{{- end }}",
        "shop/templates/front.yaml": workload("{{ .Values.front.name }}", env=env, more="{{- toYaml . }}"),
        "mail/Chart.yaml": "apiVersion: v2\nname: mail",
        "mail/values.yaml": "port: 25",
        "mail/templates/a.yaml": workload("{{ include `x` . }}"),
    }
    services = services_of(write_files(files))
    assert list(services) == ["basket", "front", "mail"]
    assert targets(services["front"]) == ["basket"]
    assert "front.replicas" in names(services["front"].settings)
    assert "port" in names(services["mail"].settings)


def test_a_grpc_service_belongs_to_the_service_that_bears_its_name_or_implements_it(write_files):
    proto = "".join(
        f"service {name} {{\n  rpc {method}({method}Request) returns (Empty);\n}}\n"
        f"message {method}Request {{}}\n"
        for name, method in (("CartService", "Add"), ("Mailer", "Send"), ("Ads", "Pick"))
    )
    files = {
        "protos/shop.proto": proto,
        "post/shop.proto": proto,
        "post/server.py": "class Server:\n    def Send(self): pass\n",
        "cart/main.py": CODE,
        "cart/Dockerfile": DOCKERFILE,
        "post/Dockerfile": DOCKERFILE,
    }
    services = services_of(write_files(files))
    [add], [send] = services["cart"].endpoints, services["post"].endpoints
    assert (add.fact.name, add.document.path) == ("CartService/Add", "protos/shop.proto")
    assert (send.fact.name, send.document.path) == ("Mailer/Send", "post/shop.proto")
    assert names(current_map().unowned) == ["Ads/Pick"]
    found = labels()
    assert [found["post/shop.proto", name] for name in ("CartService", "AddRequest", "Ads")] == [
        "cart",
        "cart",
        None,
    ]


def test_a_config_server_s_files_belong_to_the_services_that_they_are_named_after(write_files):
    files = {
        f"{name}/{file}": text
        for name in ("config", "a", "b")
        for file, text in (("Dockerfile", "FROM x"), ("m.py", CODE))
    }
    files |= {"config/shared/a.yml": "port: 1", "config/shared/b.yml": "size: 2", "b/conf/a.yml": "own: 3"}
    services = services_of(write_files(files))
    assert {name: names(each.settings) for name, each in services.items()} == {
        "a": ["port"],
        "b": ["own", "size"],
        "config": [],
    }


def test_of_a_shared_config_map_s_addresses_only_those_that_the_code_reads_are_calls(write_files):
    addresses = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hosts}\ndata: {A: 'a:80', B: 'b:80'}\n"
    reader = workload("front", more="envFrom: [{configMapRef: {name: hosts}}]")
    files = {
        "all.yaml": "---\n".join([reader, workload("a"), workload("b"), addresses]),
        "front/main.py": "import os\nADDRESS = os.environ['B']\n",
    }
    assert targets(services_of(write_files(files))["front"]) == ["b"]


def test_the_command_prints_each_fact_with_its_uri(write_files, capsys):
    assert "no services" in run_istok(capsys, "map").out
    shop = write_files(SHOP, "shop")
    services_of(shop)
    assert "calls orders" in run_istok(capsys, "map").out
    schema = uris.file_uri(shop / "shop-orders/src/main/resources/schema.sql")
    assert f"orders (id, total)\n    {schema}#L1" in run_istok(capsys, "map", "Shop_Orders").out
    listed = json.loads(run_istok(capsys, "map", "--json").out)["services"]
    assert listed[2] == json.loads(run_istok(capsys, "map", "orders", "--json").out)
    (call,) = listed[2]["calls"]
    assert call.pop("chunk_id").isdigit()
    stated = {"uri": f"{uris.file_uri(shop)}/compose.yml#L5", "url": None}
    assert call == {"service": "db", "address": "db", **stated}
    unknown = run_istok(capsys, "map", "ordres")
    assert (unknown.code, unknown.out) == (2, "")
    assert "no service 'ordres'. The nearest names: orders." in unknown.err
