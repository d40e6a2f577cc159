# The samples are code in other languages, which is clearer unwrapped.
# ruff: noqa: E501
import pytest

from tests.support.code_facts import facts_of, handlers


def endpoints(name, text):
    return facts_of("endpoint", name, text)


def test_spring_controller():
    found = endpoints(
        "Orders.java",
        """
        @RestController
        @RequestMapping(Orders.ROOT + "/orders")
        class Orders {
          static final String ROOT = "/api";
          /** Places one. */
          @PostMapping
          ResponseEntity<Order> place(@Valid @RequestBody NewOrder body, Principal user) {
            return null;
          }
          @RequestMapping(path = {"/{id}", "old/{id}"}, method = {RequestMethod.GET})
          List<Line> read(@PathVariable long id) { return null; }
          @RequestMapping(produces = "text/plain") void rest() {}
        }
        """,
    )
    assert handlers(found) == {
        "POST /api/orders": "Orders.place",
        "GET /api/orders/{id}": "Orders.read",
        "GET /api/orders/old/{id}": "Orders.read",
        "ANY /api/orders": "Orders.rest",
    }
    place = found[0]
    assert (place.line, place.lines, place.context_lines) == (6, (5, 9), (2, 4))
    assert (place.takes, place.returns) == (("NewOrder",), ("Order",))


def test_spring_in_kotlin():
    [found] = endpoints(
        "Orders.kt",
        """
        const val ROOT = "/api"

        @RestController
        @RequestMapping("$ROOT/orders")
        class Orders(private val store: Store) {
            @PutMapping(value = ["/{id}"])
            suspend fun change(@PathVariable id: Long, @RequestBody body: Change): Order? {
                return store.change(id, body)
            }
        }
        """,
    )
    assert (found.name, found.takes, found.returns) == ("PUT /api/orders/{id}", ("Change",), ("Order",))


SAMPLES = {
    "Gateway.java": (
        """
        class Gateway { RouteLocator routes(RouteLocatorBuilder builder) {
          return builder.routes()
            .route("a", r -> r.path("/api/cart/**").filters(f -> f.stripPrefix(1)).uri("lb://cart"))
            .route(r -> r.method(HttpMethod.POST).and().path("/pay").uri("http://pay:80")).build();
        } }
        """,
        {"ANY /api/cart/**": "lb://cart", "POST /pay": "http://pay:80"},
    ),
    "Routes.java": (
        """
        import org.springframework.web.reactive.function.server.RouterFunction;
        class Routes {
          Object a(Carts carts) { return route(GET("/a").and(accept(JSON)), carts::read).andRoute(PUT("/b"), carts::put); }
          Object b(Carts carts) { return route().path("/v1", b -> b.POST("/c", carts::add).GET(carts::all)).build(); }
          Object c(Carts carts) { return nest(path("/v2"), route(DELETE("/d"), carts::drop)); }
        }
        """,
        {
            "GET /a": "Carts.read",
            "PUT /b": "Carts.put",
            "POST /v1/c": "Carts.add",
            "GET /v1": "Carts.all",
            "DELETE /v2/d": "Carts.drop",
        },
    ),
    "Routes.kt": (
        """
        import org.springframework.web.reactive.function.server.coRouter
        fun routes(carts: Carts) = coRouter {
            "/v1".nest {
                GET("/a", carts::read)
                POST("/b") { ok() }
            }
        }
        """,
        {"GET /v1/a": "Carts.read", "POST /v1/b": ""},
    ),
    "fast.py": (
        """
        ROOT = "/v1"
        router = fastapi.APIRouter(prefix=f"{ROOT}/carts")
        @router.get("")
        def carts(): ...
        @router.api_route(path="/{id}", methods=["PUT", "PATCH"])
        def change(id: int): ...
        @router.websocket("/live")
        def live(): ...
        router.add_api_route("/old", carts, methods=["DELETE"])
        """,
        {
            "GET /v1/carts": "carts",
            "PUT /v1/carts/{id}": "change",
            "PATCH /v1/carts/{id}": "change",
            "WS /v1/carts/live": "live",
            "DELETE /v1/carts/old": "carts",
        },
    ),
    "flask_app.py": (
        """
        bp = Blueprint("carts", __name__, url_prefix="/carts")
        @bp.route("/<int:id>", methods=("GET", "POST"))
        @login_required
        def cart(id): ...
        bp.add_url_rule("/", "index", view_func=views.index)
        """,
        {"GET /carts/<int:id>": "cart", "POST /carts/<int:id>": "cart", "GET /carts/": "views.index"},
    ),
    "express.js": (
        """
        const server = require("express")();
        server.get(["/a", `/b`], auth, wrap(carts.read));
        server.route("/c/:id").put(check, change).delete((req, res) => {});
        server.get("view engine");
        module.exports = (app) => { app.post("/d", carts.add); };
        """,
        {
            "GET /a": "carts.read",
            "GET /b": "carts.read",
            "PUT /c/:id": "change",
            "DELETE /c/:id": "",
            "POST /d": "carts.add",
        },
    ),
    "nest.ts": (
        """
        @Controller({ path: "carts" })
        export class Carts {
          @Get() all() {}
          @UseGuards(Auth)
          @Patch(":id") change() {}
        }
        """,
        {"GET /carts": "Carts.all", "PATCH /carts/:id": "Carts.change"},
    ),
    "std.go": (
        """
        package a
        type Server struct { db DB }
        func (s *Server) routes() {
            http.HandleFunc("/a", home)
            s.mux.Handle("GET /b/{id}", logged(http.HandlerFunc(s.read)))
            s.mux.HandleFunc(http.MethodPost+" /c", s.add(s.db))
        }
        """,
        {"ANY /a": "home", "GET /b/{id}": "Server.read", "POST /c": "Server.add"},
    ),
    "gorilla.go": (
        """
        package a
        func main() {
            r := mux.NewRouter()
            api := r.PathPrefix("/api").Subrouter()
            api.HandleFunc("/a", read).Name("a").Methods("GET", http.MethodPut)
            api.Methods("POST").Path("/b").HandlerFunc(add)
        }
        """,
        {"GET /api/a": "read", "PUT /api/a": "read", "POST /api/b": "add"},
    ),
    "chi.go": (
        """
        package a
        type Server struct { web *chi.Mux }
        func (s *Server) routes() {
            s.web.Route("/a", func(r chi.Router) {
                r.Group(func(r chi.Router) { r.With(auth).Delete("/{id}", drop) })
                r.Method("PUT", "/b", change)
            })
            s.web.Get("/c", read)
        }
        """,
        {"DELETE /a/{id}": "drop", "PUT /a/b": "change", "GET /c": "read"},
    ),
    "gin.go": (
        """
        package a
        func main() {
            r := gin.Default()
            { g := r.Group("/a"); g.GET("", auth, read) }
            { g := r.Group("b", auth); g.Handle("PUT", ":id", change); g.Any("/c", rest) }
        }
        """,
        {"GET /a": "read", "PUT /b/:id": "change", "ANY /b/c": "rest"},
    ),
    "echo.go": (
        """
        package a
        import "github.com/labstack/echo/v4"
        func routes(e *echo.Echo) { e.Group("/a").POST("/b", add, auth) }
        """,
        {"POST /a/b": "add"},
    ),
    "CartsController.cs": (
        """
        [ApiController, Route("api/[controller]")]
        public class CartsController : ControllerBase {
          [HttpGet("{id:int}", Name = "one")] public Cart Read(int id) => null;
          [HttpPost] [Route("[action]")] public void ClearAsync() {}
          [HttpDelete("~/all")] public void Drop() {}
        }
        public class HomeController : Controller { [HttpGet] public void About() {} }
        """,
        {
            "GET /api/Carts/{id:int}": "CartsController.Read",
            "POST /api/Carts/Clear": "CartsController.ClearAsync",
            "DELETE /all": "CartsController.Drop",
            "GET /Home/About": "HomeController.About",
        },
    ),
    "Program.cs": (
        """
        var app = builder.Build();
        var carts = app.MapGroup("api/carts").RequireAuthorization();
        carts.MapGet("/", () => 1);
        carts.MapMethods("{id}", new[] { "PUT" }, Carts.Change);
        app.MapHealthChecks("/health");
        """,
        {"GET /api/carts": "", "PUT /api/carts/{id}": "Carts.Change", "GET /health": ""},
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_paths_and_handlers(name):
    text, expected = SAMPLES[name]
    assert handlers(endpoints(name, text)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.py",
            '@app.post("/a", response_model=list[Out])\ndef f(body: models.In, db: Db = Depends(db)): ...',
        ),
        ("a.ts", "@Controller() class A { @Post() f(@Body() b: In, @User() u: Me): Promise<Out[]> {} }"),
        ("a.cs", 'app.MapPost("/a", Add); static Task<Ok<Out>> Add(In body, ShopContext db) => null;'),
        (
            "A.cs",
            '[Route("a")] class A { [HttpPost] [ProducesResponseType(typeof(Out), 200)]\n'
            "[ProducesResponseType(typeof(Problem), 400)] IActionResult F([FromBody] In b) {} }",
        ),
        (
            "a.go",
            'package a\nfunc main() { r.POST("/a", add) }\n'
            "func add(c *gin.Context) { var body In; c.BindJSON(&body); c.JSON(400, gin.H{}); c.JSON(200, Out{}) }",
        ),
    ],
)
def test_the_types_that_an_endpoint_takes_and_returns(name, text):
    [found] = endpoints(name, text)
    assert (found.takes, found.returns) == (("In",), ("Out",))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'requests.get("/a", params)\nclient.post("/a", body)\napp.get("/a", x)\nurl("/a", x)'),
        ("a.py", '@mock.patch("shop.carts.read")\ndef test_it(read): ...\nadmin.site.register("a", Admin)'),
        ("a.js", 'axios.get("/a", config); api.post("/a", body); cache.get("/a", () => 1); map.get("/a")'),
        (
            "a.js",
            'request(app).get("/a", done); http.get("/a", (res) => {}); const axios = require("axios"); const app = axios.create(); app.put("/a", b)',
        ),
        (
            "a.go",
            'package a\nfunc f() { client.Get("/a", &out); http.Post("/a", kind, body); r.Header.Get("a") }',
        ),
        (
            "a.go",
            'package a\nfunc f() { e.GET("/a").Expect(); bot.Handle(event, run); log.Group("a").Add("b", c) }',
        ),
        ("A.java", '@FeignClient("carts") interface Carts { @GetMapping("/a") Cart read(); }'),
        ("A.java", 'class A { void f() { client.get().uri("/a"); mvc.perform(get("/a")); } }'),
        ("A.cs", 'class A { void F() { client.GetAsync("/a", token); mapper.Map(source, target); } }'),
    ],
)
def test_a_clients_call_is_no_endpoint(name, text):
    assert endpoints(name, text) == []
