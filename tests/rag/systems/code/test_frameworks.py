# The samples are code in other languages, which is clearer unwrapped.
# ruff: noqa: E501
"""The frameworks' queries, each with the ordinary way in which its framework is used."""

import re
from pathlib import Path

import pytest

from istok.rag.chunking.symbols import GRAMMARS
from istok.rag.systems.code import queries
from tests.support.code_facts import code_facts, facts_of, map_of, service_endpoints


def test_every_query_compiles_and_runs_only_where_its_framework_is_mentioned():
    for grammar in set(GRAMMARS.values()):
        for framework in queries.frameworks(grammar):
            assert framework.query.pattern_count and framework.kinds and not framework.is_used_in(b"")


def test_the_docs_explain_every_kind_of_site_and_every_property():
    folder = Path(queries.__file__).with_name("frameworks")
    docs, files = (folder / "README.md").read_text("utf-8"), folder.glob("*/*.scm")
    used = {name for path in files for name in re.findall(r"#set! (\w+)", path.read_text("utf-8"))}
    assert {name for name in used | queries.KINDS if not re.search(rf"`@?{name}`", docs)} == set()


ENDPOINTS = {
    "JAX-RS": (
        {
            "App.java": 'import jakarta.ws.rs.ApplicationPath; @ApplicationPath("/api") class App {}',
            "Carts.java": """import jakarta.ws.rs.*;
                @Path("carts") class Carts { @GET Cart all() {} @PUT @Path("{id}") void put() { call(HttpMethod.GET); } }
                @Path("/far") @RegisterRestClient interface Far { @GET Cart all(); }""",
        },
        ["GET /api/carts", "PUT /api/carts/{id}"],
    ),
    "Micronaut": (
        {
            "A.java": 'import io.micronaut.http.annotation.*; @Controller("/carts") class A { @Post("/{id}") void a() {} }'
        },
        ["POST /carts/{id}"],
    ),
    "Ktor": (
        {
            "App.kt": 'import io.ktor.server.routing.*\nfun Application.module() {\n routing {\n route("/api") {\n cartRoutes()\n }\n }\n}',
            "Carts.kt": 'import io.ktor.server.routing.*\nfun Route.cartRoutes() {\n route("/carts") {\n get { all() }\n post("{id}") { client.get("/x") { } }\n }\n}',
        },
        ["GET /api/carts", "POST /api/carts/{id}"],
    ),
    "Carter, FastEndpoints and MVC": (
        {
            "Carts.cs": """class Carts : CarterModule { public Carts() : base("/carts") {}
                public override void AddRoutes(IEndpointRouteBuilder app) { app.MapGet("/{id}", Read); } }""",
            "Pay.cs": 'class Pay : Endpoint<Bill> { public override void Configure() { Post("/pay"); } }',
            "Home.cs": """class HomeController : Controller { public IActionResult Index() => View();
                private IActionResult Own() => View(); [HttpPost] public IActionResult Save() => View(); }""",
        },
        ["GET /Home/Index", "GET /carts/{id}", "POST /Home/Save", "POST /pay"],
    ),
    "Fastify": (
        {
            "carts.js": """export default async function carts(fastify) {
                fastify.get("/", { schema }, all); fastify.route({ method: "PUT", url: "/:id", handler: put }); }""",
            "app.js": 'import carts from "./carts"; const app = Fastify(); app.register(carts, { prefix: "/carts" });',
        },
        ["GET /carts", "PUT /carts/:id"],
    ),
    "Koa and Hono": (
        {
            "koa.js": 'const router = new Router({ prefix: "/a" }); router.get("/x", read); app.use(router.routes());',
            "books.ts": 'const books = new Hono(); books.post("/x", add); export default books;',
            "hono.ts": 'import books from "./books"; const app = new Hono(); app.route("/b", books);',
        },
        ["GET /a/x", "POST /b/x"],
    ),
    "Express routers that functions and objects hold, behind an alias": (
        {
            "src/routes/a.ts": 'const router = Router(); const aRoutes = () => { router.get("/x", h); return router; }; export { aRoutes };',
            "src/routes/b.ts": """class B { router: Router; constructor() { this.router = express.Router(); }
                routes() { this.router.get("/x", h); return this.router; } } export const bRoutes = new B();""",
            "src/routes/c.ts": 'export class C { router = Router(); path = "/x"; add() { this.router.get(`${this.path}/:id`, h); } }',
            "src/app.ts": """import { aRoutes } from "@shop/routes/a"; import { bRoutes } from "@shop/routes/b"; import { C } from "./routes/c";
                const start = (app: Application) => { app.use("/a", auth, aRoutes()); app.use("/b", bRoutes.routes()); app.use("/c", new C().router); };""",
        },
        ["GET /a/x", "GET /b/x", "GET /c/x/:id"],
    ),
    "Express routers in a list of objects": (
        {
            "routes/users.ts": 'class Users { router = Router(); add() { this.router.get("/users", h); } }',
            "app.ts": 'class App { add(routes) { routes.forEach((route) => this.app.use("/v1", route.router)); } }',
        },
        ["GET /v1/users"],
    ),
    "Django's lists of patterns": (
        {
            "urls.py": 'from django.urls import path\ninner = [path("a/", a)]\nmore = [path("b/", b)]\nurlpatterns = [path("in/", include(inner)), *more]',
            "root.py": 'from django.urls import path\nurlpatterns = [path("api/", include("urls")), path("lib/", include("library.urls"))]',
        },
        ["ANY /api/b/", "ANY /api/in/a/"],
    ),
    "aiohttp and Django Ninja": (
        {
            "web.py": 'from aiohttp import web\napp.router.add_post("/a", add)\napp.add_routes([web.get("/b", read)])',
            "carts.py": 'from ninja import Router\nrouter = Router()\n@router.get("/x")\ndef x(request): ...',
            "api.py": 'from carts import router\napi = NinjaAPI()\napi.add_router("/c", router)',
        },
        ["GET /b", "GET /c/x", "POST /a"],
    ),
    "Go handlers behind an interface": (
        {
            "http/main.go": 'package a\nfunc run(e *gin.Engine) { v1 := e.Group("/v1"); for _, h := range all { h.Register(v1) } }',
            "http/cart.go": 'package a\nfunc (h *Cart) Register(g *gin.RouterGroup) { g.GET("/carts", h.all) }',
            "user/user.go": 'package a\nfunc (h *User) Register(g *gin.RouterGroup) { g.GET("/users", h.all) }',
        },
        ["GET /v1/carts", "GET /v1/users"],
    ),
    "Go's tables of routes, httprouter, chi's functions and an optional prefix": (
        {
            "table.go": """package a
                var routes = []Route{{Method: "GET", Pattern: "/a", Handler: read}, {Method: http.MethodPut, Pattern: "/b", Handler: put}}
                func f() { r := mux.NewRouter(); for _, it := range routes { r.Handle(it.Pattern, it.Handler).Methods(it.Method) } }""",
            "other.go": """package a
                func g(router *httprouter.Router) { router.HandlerFunc(http.MethodPost, os.Getenv("BASE")+"/c", add) }
                func h(r chi.Router) { r.Route("/d", s.carts) }
                func (s *S) carts(r chi.Router) { r.Delete("/{id}", drop) }
                func client(ctx Context) { s.client.POST(ctx, "/far", body, &reply) }""",
        },
        ["DELETE /d/{id}", "GET /a", "POST /c", "PUT /b"],
    ),
}


@pytest.mark.parametrize("name", ENDPOINTS)
def test_endpoints(name):
    files, expected = ENDPOINTS[name]
    assert sorted(fact.name for fact in service_endpoints(files)) == expected


# Each sample publishes to `out` and consumes `in`.
MESSAGES = [
    (
        "a.py",
        'from aiokafka import *\nAIOKafkaConsumer("in", group_id="g")\nproducer.send_and_wait("out", b"")',
    ),
    ("a.py", 'import confluent_kafka\nconsumer.subscribe(["in"])\nproducer.produce(topic="out", value=b"")'),
    (
        "a.py",
        'import pika\nfor queue in ("in",):\n  ch.basic_consume(queue, f)\nch.basic_publish("", "out", b"")',
    ),
    (
        "a.py",
        'import aio_pika\nasync def f(ch):\n  q = await ch.declare_queue("in")\n  await q.consume(g)\n'
        '  exchange = await ch.declare_exchange("out")\n  await exchange.publish(m, routing_key="")',
    ),
    (
        "a.py",
        'from faststream import *\n@broker.subscriber("in")\nasync def f(m):\n  await broker.publish(m, "out")',
    ),
    (
        "a.py",
        "import nats\nclass Base:\n  def __init__(self, subject):\n    self.subject = subject\n  def run(self):\n    nc.subscribe(self.subject)\n"
        'class Own(Base):\n  def __init__(self):\n    super().__init__("in")\ndef send(m, subject="out"):\n  nc.publish(subject, m)',
    ),
    (
        "a.js",
        'require("kafkajs"); consumer.subscribe({ topics: ["in"] }); producer.sendBatch({ topicMessages: [{ topic: "out", messages: [] }] });',
    ),
    (
        "a.js",
        'const TOPICS = Object.freeze({ A: "in" }); for (const topic of [TOPICS.A]) consumer.subscribe({ topic }); producer.send({ topic: "out" });',
    ),
    ("a.js", 'const Bull = require("bull"); new Bull("out"); new Worker("in", run);'),
    (
        "a.ts",
        'class A { constructor(private c: ClientProxy) {} @MessagePattern({ cmd: "in" }) f() { const p = { cmd: "out" }; this.c.send(p, 1); } }',
    ),
    (
        "a.ts",
        'class A { @RabbitSubscribe({ exchange: "e", routingKey: "in" }) f() { this.amqp.publish("e", "out", {}); } }',
    ),
    (
        "a.go",
        'package a\nimport "watermill"\nfunc f() { router.AddHandler("name", "in", sub, "out", pub, handle) }',
    ),
    (
        "a.go",
        'package a\nimport "nats"\nfunc f() { js.CreateConsumer(ctx, jetstream.ConsumerConfig{FilterSubject: "in"}); nc.PublishMsg(&nats.Msg{Subject: "out"}) }',
    ),
    (
        "a.go",
        'package a\nimport "amqp"\nfunc f() { ch.Publish(\n"", // exchange\n"out", // key\nfalse, false, m); l.Listen([]string{"in"}) }\n'
        'func (l L) Listen(queues []string) { for _, q := range queues { ch.Consume(q, "", true, false, false, false, nil) } }',
    ),
    (
        "a.go",
        'package a\nimport "kafka"\nfunc NewSender(topic string) *Sender { return &Sender{topic: topic} }\nfunc (s *Sender) Send() { w.Write(kafka.Message{Topic: s.topic}) }\n'
        'func (e InEvent) Topic() string { return "in" }\nfunc f(event Event) { NewSender("out"); kafka.NewReader(kafka.ReaderConfig{Topic: event.Topic()}) }',
    ),
    (
        "A.java",
        'import org.apache.kafka.streams.*; class A { void f(StreamsBuilder builder) { builder.stream("in").filter(g).to("out"); } }',
    ),
    (
        "A.java",
        'import org.apache.kafka.*; enum T { IN("in"); } class A { void f() { consumer.subscribe(List.of(T.IN.getName())); producer.send(new ProducerRecord<>("out", v)); } }',
    ),
    (
        "A.java",
        'class A { final String key; A(@Value("${app.key:out}") String key) { this.key = key; }\n'
        '@RabbitListener(bindings = @QueueBinding(value = @Queue("q"), exchange = @Exchange("e"), key = "in")) void f() { rabbit.convertAndSend("e", key, m); } }',
    ),
    (
        "A.java",
        'import org.eclipse.microprofile.reactive.messaging.*; class A { StreamBridge bridge; @Incoming("in") void f() { bridge.send("out", m); } }',
    ),
    (
        "A.kt",
        'import kafka.*\nclass A(val template: KafkaTemplate<String, Bill>) {\n  @KafkaListener(topics = ["in"])\n  fun f() { template.send("out", b) }\n}',
    ),
    (
        "A.cs",
        'using Confluent.Kafka; class A { string _topic; A() { _topic = "out"; } void F() { consumer.Subscribe(new List<string> { "in" }); producer.ProduceAsync(_topic, m); } }',
    ),
    (
        "A.cs",
        'class A { ICapPublisher _cap; [CapSubscribe("in")] void F() { _cap.PublishAsync("out", m); } }',
    ),
    (
        "A.cs",
        'using Azure.Messaging.ServiceBus; client.CreateSender("out"); client.CreateProcessor("in", "mine");',
    ),
    (
        "A.java",
        'import kafka.NewTopic; class B { NewTopic topic() { return TopicBuilder.name("out").build(); } }\n'
        'class A { NewTopic topic; A(NewTopic topic) { this.topic = topic; } @KafkaListener(topics = "in") void f() { kafka.send(topic.name(), m); } }',
    ),
]


@pytest.mark.parametrize(("name", "text"), MESSAGES)
def test_messages(name, text):
    [service] = map_of({"Dockerfile": "FROM scratch", name: text}).services
    found = [[each.stated.fact.name for each in side] for side in (service.publishes, service.consumes)]
    assert found == [["out"], ["in"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "from locust import task\n@task\ndef load(): ..."),
        (
            "a.ts",
            'import { kafka } from "./kafka"; clicks.subscribe((click) => log(click)); res.send("done");',
        ),
        (
            "A.java",
            'import kafka.*; import Scheduled; class A { void send(String a, String b) { mail.send("to", b); } }',
        ),
        (
            "A.cs",
            "class A { IMediator _mediator; IEventBus _bus; void F(Event any) { _mediator.Publish(new Paid()); _bus.Publish(any); } }",
        ),
    ],
)
def test_what_only_looks_like_a_message_is_none(name, text):
    assert [fact for fact in code_facts(name, text) if fact.kind in ("publishes", "consumes")] == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", 'url = f"{self.base}/carts/{id}"\nclient.request("GET", url)', ["/carts/${id}"]),
        ("a.js", 'client.basePath = "http://localhost:3001/api"; cors("http://localhost:80");', [":3001"]),
        ("a.js", 'res.redirect("https://login.shop.org/a")', []),
        (
            "A.cs",
            'client.GetAsync("api/carts"); client.PostAsync(config["CartService"], b);',
            ["/api/carts", "${CartService}"],
        ),
        ("A.java", 'interface A { @GetExchange("/api/carts") Cart all(); }', ["/api/carts"]),
    ],
)
def test_requests(name, text, expected):
    assert [fact.name for fact in facts_of("link", name, text)] == expected


def test_a_service_calls_what_the_shared_client_that_it_is_given_calls():
    files = {
        "clients/FraudClient.java": '@FeignClient("fraud") interface FraudClient {}',
        "shop/Shop.java": "class Shop { private final FraudClient fraud; }",
        "shop/Dockerfile": "FROM scratch",
        "fraud/Dockerfile": "FROM scratch",
        "fraud/Fraud.java": "class Fraud {}",
    }
    calls = {each.name: [link.target for link in each.calls] for each in map_of(files).services}
    assert calls == {"fraud": [], "shop": ["fraud"]}
