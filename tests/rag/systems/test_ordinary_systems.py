"""Paths, calls, owners, variables and tables as they really are once a system's files are taken together."""

import pytest

from istok.rag.formats.dispatch import read_file
from tests.support.code_facts import map_of, service_endpoints
from tests.support.systems import names, targets, workload

IMAGE = "FROM scratch"
ROUTE = "const router = require('express').Router();\nrouter.get('/all', list);\nmodule.exports = router;"


def services(files):
    return {service.name: service for service in map_of(files).services}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "A.java": '@RequestMapping("${api.root}/bills") class A { @GetMapping void all() {} }',
                "application.yml": "server: {servlet: {context-path: /pay}}\napi: {root: /v2}",
                "application-dev.yml": "server.servlet.context-path: /dev",
            },
            ["GET /pay/v2/bills"],
        ),
        (
            {
                "Crud.java": 'abstract class Crud<T> { @GetMapping("/{id}") T one() {} }',
                "Owned.java": "@RestController abstract class Owned<T> extends Crud<T> {}",
                "Api.java": '@RequestMapping("/fees") interface Api { @PostMapping("/add") void add(); }',
                "Bills.java": '@RequestMapping("/bills") class Bills extends Owned<Bill> {}',
                "Fees.java": '@Controller class Fees implements Api { @GetMapping("/sum") void a() {} }',
            },
            ["GET /bills/{id}", "GET /fees/sum", "POST /fees/add"],
        ),
        (
            {
                "Base.cs": '[Route("api/[controller]")] abstract class B { [HttpGet("{id}")] void A() {} }',
                "Bills.cs": "[ApiController] class BillsController : B {}",
            },
            ["GET /api/Bills/{id}"],
        ),
        (
            {
                "app.py": """
                    from flask import Blueprint, Flask
                    from flask_restx import Api, Resource
                    blueprint = Blueprint("api", __name__, url_prefix="/api")
                    api = Api(blueprint)
                    bills = api.namespace("bills")
                    @bills.route("/<int:id>")
                    class Bill(Resource):
                        def put(self, id): ...
                    app = Flask(__name__)
                    app.register_blueprint(blueprint)
                """
            },
            ["PUT /api/bills/<int:id>"],
        ),
        (
            {
                "main.go": 'package a\nfunc main() { e := echo.New(); NewBills(e.Group("/bills")) }',
                "bills.go": "package a\nfunc NewBills(g *echo.Group) *Bills { return &Bills{group: g} }",
                "routes.go": 'package a\nfunc (b *Bills) Map() { b.group.GET("", b.All) }',
            },
            ["GET /bills"],
        ),
        ({"routes.js": ROUTE}, ["GET …/all"]),
        ({"A.java": '@RequestMapping(Lost.ROOT) class A { @GetMapping("/x") void x() {} }'}, ["GET …/x"]),
        ({"vendor/r.js": ROUTE, "app.js": "express().use('/v', require('./vendor/r'))"}, ["GET /v/all"]),
        ({"src/ab-tests/a.ts": "@Controller('ab') class A { @Get() all() {} }"}, ["GET /ab"]),
        ({"Features/Test/Ping.cs": 'app.MapGet("/ping", Ping);'}, ["GET /ping"]),
        (
            {"test/r.js": ROUTE, "test/mock.js": ROUTE, "app.js": "express().use('/t', require('./test/r'))"},
            ["GET /t/all"],
        ),
        (
            {
                "api/test.py": "router = APIRouter()\n@router.get('/mail')\ndef mail(): ...",
                "main.py": "from api.test import router\napp = FastAPI()\napp.include_router(router)",
            },
            ["GET /mail"],
        ),
    ],
)
def test_a_path_is_whole_or_says_that_it_is_not(files, expected):
    assert sorted(fact.name for fact in service_endpoints(files)) == expected


def test_a_service_may_inherit_all_its_routes_from_a_library():
    found = services(
        {
            "api/pom.xml": "<project><artifactId>api</artifactId></project>",
            "api/Api.java": 'interface Api { @PostMapping("/add") void add(); }',
            "fees/pom.xml": "<project><artifactId>fees</artifactId></project>",
            "fees/Fees.java": '@RequestMapping("/fees") class Fees implements Api { void add() {} }',
        }
    )
    assert {name: names(each.endpoints) for name, each in found.items()} == {"fees": ["POST /fees/add"]}
    assert [each.document.name for each in found["fees"].handlers.values()] == ["Fees.java"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "go.mod": "module shop",
            "cmd/bills/main.go": "package main",
            "cmd/mail/main.go": "package main",
            "cmd/bills/Dockerfile": IMAGE,
            "cmd/mail/Dockerfile": IMAGE,
            "internal/bills/db.go": 'package bills\nvar port = os.Getenv("PORT")',
        },
        {
            "go.mod": "module shop",
            "docker/bills.Dockerfile": IMAGE,
            "compose.yml": "services: {bills: {build: .}, mail: {build: .}}",
            "bills/cmd/main.go": "package main",
            "mail/cmd/main.go": "package main",
            "bills/db/db.go": 'package db\nvar port = os.Getenv("PORT")',
        },
        {
            "bills/bills.csproj": """<Project Sdk="Microsoft.NET.Sdk.Web"><ItemGroup>
                <ProjectReference Include="..\\Store\\Store.csproj" /></ItemGroup></Project>""",
            "mail/mail.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web" />',
            "Store/Store.csproj": "<Project />",
            "Store/Db.cs": 'class Db { string port = Environment.GetEnvironmentVariable("PORT"); }',
        },
    ],
)
def test_a_service_owns_the_code_outside_its_folder_that_is_its_alone(files):
    found = {name: names(each.settings) for name, each in services(files).items()}
    assert found == {"bills": ["PORT"], "mail": []}


def test_endpoints_that_are_left_out_for_their_folder_s_name_are_a_gap():
    [service] = map_of({"Dockerfile": IMAGE, "main.js": "run()", "load-tests/mock.js": ROUTE}).services
    assert (service.endpoints, [gap.fact.value for gap in service.gaps]) == ((), ["folder"])


def test_a_broken_description_is_reported_and_a_helm_template_is_not():
    [note] = read_file("api.yaml", b"openapi: 3.0.0\npaths:\n  /a: [\n  b: 1\n").notes
    assert "could not be parsed" in note
    assert not read_file("job.yaml", b"apiVersion: v1\n{{ .Values.x }}: [\n").notes


def test_calls_by_a_shared_client_a_browser_a_proxy_and_an_ingress():
    found = services(
        {
            "compose.yml": """
                services:
                  edge: {image: nginx, volumes: ["./edge/site.conf:/etc/nginx/nginx.conf"]}
                  redis: {image: redis}
                  bills: {build: bills}
                  shop: {build: shop}
                  web: {build: web}
            """,
            "edge/site.conf": """
                upstream pay { server bills:80; }
                server { location /api/ { proxy_pass http://pay/; } }
            """,
            "ingress.yaml": """
                apiVersion: networking.k8s.io/v1
                kind: Ingress
                metadata: {name: web}
                spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: web}}}]}}]}
            """,
            "lib/dial.go": "package lib\nfunc DialBills() { return pb.NewBillsClient(conn) }",
            "shop/main.go": "package main\nfunc main() { lib.DialBills() }",
            "bills/main.py": """
                CACHE = os.environ["REDISCLOUD_URL"]
                HELP = "https://wiki.acme.org/bills"
                @app.get("/api/bills/{id}")
                def one(id):
                    return httpx.post("https://pay.bank.org/v2/charge")
            """,
            "web/page.js": "fetch(`/api/bills/${id}`); fetch('/other/thing')",
        }
    )
    assert {name: targets(each) for name, each in found.items() if each.calls} == {
        "bills": ["redis"],
        "edge": ["bills"],
        "shop": ["bills"],
        "web": ["bills"],
        "web-ingress": ["web"],
    }
    assert names(found["edge"].endpoints) == ["ANY /api/"]
    assert [link.target for link in found["bills"].outside] == ["pay.bank.org"]


def test_each_project_s_own_compose_file_has_its_own_app_and_db():
    compose = "services: {app: {build: .., depends_on: [db], environment: [%s=1]}, db: {image: postgres}}"
    files = {}
    for name in ("cart", "stock"):
        files |= {f"{name}/go.mod": f"module {name}", f"{name}/main.go": "package main"}
        files[f"{name}/docker/compose.yml"] = compose % name.upper()
    found = services(files)
    assert [(names(found[name].settings), targets(found[name])) for name in ("cart", "stock")] == [
        (["CART", "depends_on"], ["cart/db"]),
        (["STOCK", "depends_on"], ["stock/db"]),
    ]


def test_containers_of_one_folder_get_their_own_endpoints_and_a_dependency_s_are_nobody_s():
    proto = 'syntax = "proto3"; service %s { rpc Get (A) returns (B); }'
    found = services(
        {
            "compose.yml": "services: {gym-http: {build: gym}, gym-grpc: {build: gym}}",
            "gym/main.go": """
                package main
                func main() { http.HandleFunc("/hours", hours); pb.RegisterHoursServer(s, x) }
                func (s Server) Get() { pb.NewRatesClient(c) }
            """,
            "gym/hours.proto": proto % "Hours",
            "gym/rates.proto": proto % "Rates",
        }
    )
    served = {name: names(each.endpoints) for name, each in found.items()}
    assert served == {"gym-grpc": ["Hours/Get"], "gym-http": ["ANY /hours"]}
    assert [each.fact.line for each in found["gym-grpc"].handlers.values()] == [3]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "main.go": 'package a\nfunc main() { var c Config; envconfig.Process("cart", &c) }',
                "config.go": """
                    package a
                    type Config struct {
                        LogLevel string `split_words:"true"`
                        Debug bool
                        DB Database
                    }
                    type Database struct {
                        Host string `envconfig:"host"`
                    }
                """,
            },
            ["CART_LOG_LEVEL", "CART_DEBUG", "CART_DB_HOST"],
        ),
        (
            {
                "base.py": "class AppSettings(BaseSettings):\n    model_config = dict(env_prefix='pay_')",
                "mail.py": "class Mail(AppSettings):\n    port: int = 25",
            },
            ["PAY_PORT"],
        ),
        (
            {"P.java": '@ConfigurationProperties("p") record P(int maxTries, D db) {\nrecord D(int n){}}'},
            ["p.max-tries", "p.db.n"],
        ),
    ],
)
def test_a_variable_has_its_prefix(files, expected):
    [service] = map_of({"Dockerfile": IMAGE, **files}).services
    assert names(service.settings) == expected


@pytest.mark.parametrize(
    "migrations",
    [
        {
            "V10__c.sql": "ALTER TABLE bill DROP COLUMN fax, RENAME COLUMN sum TO total; DROP TABLE old;",
            "V2__a.sql": "CREATE TABLE bill (id int, fax text, sum int); CREATE TABLE old (id int);",
            "V3__b.sql": "-- +goose Up\nSELECT 1;\n-- +goose Down\nDROP TABLE bill;",
            "reset.sql": "DROP TABLE bill;",
        },
        {
            "zz.py": """
                revision, down_revision = "zz", None
                op.create_table("due", sa.Column("id"), sa.Column("fax"), sa.Column("sum"))
                op.create_table("old", sa.Column("id"))
            """,
            "aa.py": """
                revision = "aa"
                down_revision = "zz"
                op.rename_table("due", "bill")
                op.drop_column("bill", "fax")
                op.alter_column("bill", "sum", new_column_name="total")
                op.drop_table("old")
            """,
        },
        {
            "0001.py": """
                migrations.CreateModel(name="bill", fields=[("id", A()), ("fax", A()), ("sum", A())])
                migrations.CreateModel(name="Old", fields=[("id", A())])
            """,
            "0002.py": """
                migrations.RemoveField(model_name="bill", name="fax")
                migrations.RenameField(model_name="bill", old_name="sum", new_name="total")
                migrations.DeleteModel(name="Old")
            """,
        },
    ],
)
def test_what_a_migration_drops_is_gone(migrations):
    files = {"Dockerfile": IMAGE, "main.py": "run()"} | {
        f"db/{name}": text for name, text in migrations.items()
    }
    [service] = map_of(files).services
    assert [(each.fact.name, each.fact.members) for each in service.tables] == [("bill", ("id", "total"))]


def test_a_shared_config_map_is_kept_once():
    count = 20
    readers = [workload(f"s{n}", more="envFrom: [{configMapRef: {name: all}}]") for n in range(count)]
    data = ", ".join(f"S{n}_URL: 'http://s{n}'" for n in range(count))
    shared = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: all}}\ndata: {{{data}}}\n"
    found = map_of({"all.yaml": "---\n".join([*readers, shared]), "s0/main.py": "os.environ['S7_URL']"})
    assert len(found.shared) == count
    assert {each.name: targets(each) for each in found.services if each.calls} == {"s0": ["s7"]}
    assert sum(len(each.settings) for each in found.services) == count + 2


def flask(path, more=""):
    return f"import os, requests\napp = Flask(__name__)\n@app.get('{path}')\ndef one(): ...\n{more}"


def edges(files):
    return {name: targets(each) for name, each in services(files).items() if each.calls}


def test_a_grpc_call_leads_to_the_container_that_serves_it():
    container = "{build: docker, volumes: ['./src:/src'], working_dir: /src/%s}"
    files = {
        "compose.yml": f"services: {{a-http: {container % 'gym'}, a-grpc: {container % 'gym'},"
        f" b: {container % 'desk'}}}",
        "docker/Dockerfile": IMAGE,
        "hours.proto": 'syntax = "proto3"; service Hours { rpc Get (A) returns (B); }',
        "src/gym/main.go": 'package a\nfunc a() { http.HandleFunc("/h", h); p.RegisterHoursServer(s, x) }',
        "src/desk/main.go": "package main\nfunc main() { pb.NewHoursClient(c) }",
    }
    assert edges(files) == {"b": ["a-grpc"]}


def test_a_deployment_finds_the_code_that_is_named_much_like_it():
    manifests = [workload("bills-depl", "acme/billservice"), workload("bills-db", "postgres")]
    found = services(
        {"all.yaml": "---\n".join(manifests), "BillsService/Dockerfile": IMAGE, "BillsService/a.py": "a"}
    )
    assert {name: bool(each.folders) for name, each in found.items()} == {
        "bills-db": False,
        "BillsService": True,
    }


@pytest.mark.parametrize(
    ("block", "code", "expected"),
    [
        ("depends_on: [bills, db]", "", ["db"]),
        ("environment: [FRONT=http://web]", "", []),
        ("environment: [JWT_ISSUER=http://bills]", "", []),
        ("", "HOME = os.environ['BILLS_URL']", []),
        ("", "requests.get(os.environ['PUBLIC_BILL_SERVICE_URL'] + '/any')", ["bills"]),
        ("environment: [A=http://bills, B=http://mail]", "os.environ['B']", ["mail"]),
        ("environment: [A=http://bills, B=http://mail]", "", ["bills", "mail"]),
    ],
    ids=[
        "start-up order",
        "a browser app",
        "a token",
        "no request",
        "a request",
        "one is read",
        "read by a library",
    ],
)
def test_an_address_is_a_call_only_where_the_program_may_use_it(block, code, expected):
    others = "bills: {build: bills}, mail: {build: mail}, web: {build: web}, db: {image: postgres}"
    files = {
        "compose.yml": f"services: {{shop: {{build: shop, {block}}}, {others}}}",
        "shop/main.py": flask("/cart", code),
        "bills/main.py": flask("/bills"),
        "mail/main.py": flask("/mail"),
        "web/App.tsx": "export const App = 1",
    }
    assert edges(files).get("shop", []) == expected


def test_a_proxy_s_host_may_come_from_a_variable_and_a_built_database_is_one():
    found = services(
        {
            "compose.yml": "services: {edge: {build: edge}, pay: {image: pay}, store: {build: store}}",
            "edge/Dockerfile": "FROM nginx\nENV BACK=pay",
            "edge/a.conf.template": "location /a { # {\n proxy_pass http://${BACK}:80/; }",
            "store/Dockerfile": "FROM --platform=arm mongo:7",
        }
    )
    assert [link.stated.document.name for link in found["edge"].calls] == ["a.conf.template"]
    assert found["store"].kind == "database"


def test_a_project_s_compose_file_may_repeat_its_system_s_server():
    files = {
        "compose.yml": "services: {cart: {build: cart}, bus: {image: 'nats:2'}}",
        "cart/compose.yml": "services: {cart: {build: ., depends_on: [bus]}, bus: {image: nats}}",
        "cart/Dockerfile": IMAGE,
        "cart/main.py": "run()",
    }
    assert (list(services(files)), edges(files)) == (["bus", "cart"], {"cart": ["bus"]})


def test_a_workspace_of_several_backends_is_no_service():
    files = {"package.json": '{"scripts": {"start": "nest start"}}', "libs/health.py": flask("/health")}
    for name in ("bills", "mail"):
        files |= {f"apps/{name}/Dockerfile": IMAGE, f"apps/{name}/main.py": flask(f"/{name}")}
    assert list(services(files)) == ["bills", "mail"]


def test_a_description_s_path_gets_the_prefix_that_the_code_gives_it():
    described = "openapi: 3.0.0\ninfo: {}\npaths: {'/bills/{id}': {get: {}}, /fees: {get: {}}}"
    found = service_endpoints({"main.py": flask("/v1/bills/<id>"), "api.yaml": described})
    assert [fact.name for fact in found] == ["GET /v1/bills/<id>", "GET /v1/bills/{id}", "GET /fees"]


def test_a_local_port_leads_to_the_project_that_is_launched_on_it():
    project = '<Project Sdk="Microsoft.NET.Sdk.Web" />'
    files = {
        "edge/edge.csproj": project,
        "edge/ocelot.json": '{"Routes": [{"Downstream": [{"Host": "localhost", "Port": 5001}]}]}',
        "bills/bills.csproj": project,
        "bills/launchSettings.json": '{"a": {"applicationUrl": "https://localhost:7001;http://localhost:5001"}}',
    }
    assert edges(files) == {"edge": ["bills"]}


def test_a_gateway_s_address_in_the_services_behind_it_is_no_call():
    inner = ("bills", "mail", "cart")
    blocks = [f"{name}: {{build: ../old/{name}-code, environment: [EDGE=http://edge]}}" for name in inner]
    blocks.append("edge: {build: edge, environment: [A=http://bills, B=http://mail, C=http://cart]}")
    files = {"compose.yml": f"services: {{{', '.join(blocks)}}}", "edge/main.py": flask("/")}
    for name in inner:
        files |= {f"{name}-code/Dockerfile": IMAGE, f"{name}-code/a.py": flask("/a", "os.environ['EDGE']")}
    assert edges(files) == {"edge": list(inner)}


GO_WRITER = (
    'package k\nimport "kafka"\nfunc (p *Out) Send(topic string) { p.w.Write(kafka.Message{Topic: topic}) }'
)
GO_READER = 'package k\nimport "kafka"\nvar r = kafka.NewReader(kafka.ReaderConfig{Topic: cfg.InTopic})'
NEST = (
    "import {ClientProxy} from '@nestjs/microservices'; class A { constructor(private c: ClientProxy) {} %s }"
)
SPRING = "import org.springframework.kafka.A; class A { %s }"
TOPICS = {
    "a tag's variable": {
        "k.go": GO_READER,
        "c.go": 'package c\ntype Config struct { InTopic string `env:"FEED" envDefault:"bill.paid"` }',
    },
    "a tag's key": {
        "k.go": GO_READER,
        "c.go": 'package c\ntype Config struct { InTopic string `yaml:"feed"` }',
        "config.yaml": "kafka: {feed: bill.paid}",
    },
    "an interface, and a constant of the package": {
        "k.go": GO_WRITER,
        "s.go": "package s\nfunc (s *Bills) Pay() { s.events.Send(Paid) }",
        "names.go": 'package s\nconst Paid = "bill.paid"',
    },
    "a generic maker, and fields by position": {
        "feed/k.go": 'package feed\nimport "kafka"\nfunc New[T any](topic string) *F[T] '
        "{ return &F[T]{topic} }\n"
        "func (f *F[T]) Run() { f.c.SubscribeTopics([]string{f.topic}, nil) }",
        "s.go": 'package s\nfunc run() { feed.New[events.Paid]("bill.paid", 1) }',
    },
    "a quoted member of an enum": {
        "a.ts": NEST % "f() { this.c.emit(Events.paid, 1) }",
        "names.ts": "export enum Events { 'paid' = 'bill.paid' }",
    },
    "the likelier of two types": {
        "k.go": GO_READER.replace("cfg.InTopic", "Config().PaidConsumer.Topic()"),
        "paid.go": 'package c\nfunc (c *paidConsumerConfig) Topic() string { return "bill.paid" }',
        "sent.go": 'package c\nfunc (c *sentProducerConfig) Topic() string { return "bill.sent" }',
    },
    "an awaited generic call": {"a.ts": NEST % "async f() { await this.c.send<Bill>('bill.paid', 1) }"},
    "a pattern that is an object": {
        "a.ts": NEST % "f() { this.c.emit(BILLS.PAID, 1) }",
        "names.ts": "export const BILLS = {PAID: {cmd: 'bill.paid'}}",
    },
    "an outbox": {
        "A.java": SPRING % "void f() { kafkaTemplate.send(row.getTopic(), row.getBody()); }",
        "B.java": 'class B { void g() { save(Row.builder().topic("bill.paid").build()); } }',
    },
    "Spring's expression": {
        "A.java": SPRING % """@KafkaListener(topics = "#{'${feeds.in}'.split(',')}") void f() {}""",
        "application.yml": "feeds: {in: 'bill.paid, bill.paid'}",
    },
    "no name of a type": {
        "A.cs": 'class A { void F() { c.BasicPublish("", "bill.paid"); c.BasicConsume(typeof(T).Name); } }',
        "launchSettings.json": '{"a": {"commandName": "Project"}}',
    },
}


@pytest.mark.parametrize("files", TOPICS.values(), ids=TOPICS)
def test_a_topic_s_name_is_followed(files):
    [service] = map_of({"Dockerfile": IMAGE, **files}).services
    assert names(each.stated for each in (*service.publishes, *service.consumes)) == ["bill.paid"]


def test_programs_side_by_side_are_services_though_they_share_a_build_file():
    files = {
        "package.json": '{"scripts": {"start": "nest start"}}',
        "hours.proto": 'syntax = "proto3"; service Hours { rpc Get (A) returns (B); }',
        "apps/gym/src/main.ts": "import '@nestjs/core'; class A { @GrpcMethod('Hours', 'Get') one() {} }",
        "apps/desk/src/main.ts": "import '@nestjs/core'; client.getService('Hours')",
        "apps/seed/src/main.ts": "fill()",
    }
    assert (list(services(files)), edges(files)) == (["desk", "gym"], {"desk": ["gym"]})


def test_a_go_command_owns_the_package_that_is_named_much_like_it():
    files = {"go.mod": "module shop"}
    for name in ("bills", "mail"):
        files[f"cmd/{name}-service/main.go"] = "package main\nfunc main() {}"
        files[f"internal/{name}/h.go"] = f'package h\nfunc a() {{ http.HandleFunc("/{name}", h) }}'
    found = {name: names(each.endpoints) for name, each in services(files).items()}
    assert found == {"bills-service": ["ANY /bills"], "mail-service": ["ANY /mail"]}


def test_a_local_port_leads_to_the_program_that_listens_on_it():
    files = {
        "edge/package.json": '{"scripts": {"start": "node ."}}',
        "edge/index.js": 'app.use("/bills", proxy("http://localhost:8002"))',
        "bills/package.json": "{}",
        "bills/index.js": 'const app = express()\napp.get("/", (req, res) => {})\napp.listen(8002)',
    }
    assert edges(files) == {"edge": ["bills"]}


@pytest.mark.parametrize("key", ["FRONTEND_URL", "CLIENT_URL", "GATEWAY_URL", "BILLS_API"])
@pytest.mark.parametrize("makes_requests", [False, True])
def test_a_link_for_users_is_no_call_to_the_gateway_that_has_its_port(key, makes_requests):
    link = f"LINK = os.getenv('{key}', 'http://localhost:3000')\n"
    files = {
        "compose.yml": f"""
            services:
              gateway: {{build: gateway, ports: ["3000:3000"]}}
              mail: {{build: mail, environment: ["{key}=http://localhost:3000"]}}
              web: {{build: web, environment: ["API_URL=http://localhost:3000"]}}
        """,
        "gateway/main.py": flask("/"),
        "mail/main.py": flask("/mail", link + "requests.post(provider)" * makes_requests),
        "web/App.tsx": "axios.get(process.env.API_URL)",
    }
    meant = {"mail": ["gateway"]} if makes_requests and key in ("GATEWAY_URL", "BILLS_API") else {}
    assert edges(files) == {"web": ["gateway"], **meant}


# A file's name, a class that implements a gRPC service, and what registers it.
SERVERS = [
    ("%s.cs", "class %sImpl : %s.%sBase { void Get%s() {} }", "app.MapGrpcService<%sImpl>();"),
    (
        "%s.java",
        "class %sImpl extends %sGrpc.%sImplBase { void get%s() {} }",
        "class Main { void run() { server.addService(new %sImpl()); } }",
    ),
    (
        "%s.go",
        "package a\nfunc (s *%sImpl) Get%s() {}",
        'package a\nimport "grpc"\nfunc main() { pb.Register%sServer(s, impl) }',
    ),
    (
        "%s.ts",
        "import '@nestjs/microservices'\nclass %sImpl { @GrpcMethod('%s') get%s() {} }",
        "import '@nestjs/common'\n@Module({controllers: [%sImpl]}) class App {}",
    ),
]


@pytest.mark.parametrize(("name", "server", "registration"), SERVERS, ids=[each[0][3:] for each in SERVERS])
def test_a_grpc_server_that_is_never_registered_serves_nothing(name, server, registration):
    files = {name % each: server.replace("%s", each) for each in ("Bills", "Fees")}
    files["api.proto"] = (
        "service Bills { rpc GetBills(A) returns (B); } service Fees { rpc GetFees(A) returns (B); }"
    )
    assert [fact.name for fact in service_endpoints(files)] == ["Bills/GetBills", "Fees/GetFees"]
    files[name % "main"] = registration % "Bills"
    assert [fact.name for fact in service_endpoints(files)] == ["Bills/GetBills"]


def test_an_annotation_registers_a_grpc_server():
    files = {
        "Bills.java": "@GrpcService class BillsImpl extends BillsGrpc.BillsImplBase {}",
        "Fees.java": "@Slf4j class FeesImpl extends FeesGrpc.FeesImplBase {}",
        "api.proto": "service Bills { rpc Get(A) returns (B); } service Fees { rpc Get(A) returns (B); }",
    }
    assert [fact.name for fact in service_endpoints(files)] == ["Bills/Get"]
