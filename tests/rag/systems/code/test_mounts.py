# The samples are code in other languages, which is clearer unwrapped.
# ruff: noqa: E501
from istok.rag.facts import Fact, StoredFact
from istok.rag.systems.code.mounts import MAX_PATHS, with_full_paths
from istok.rag.values import Document
from tests.support.code_facts import handlers, service_endpoints

CARTS = 'router = APIRouter(prefix="/carts")\n@router.get("/{id}")\ndef read(id): ...'


def paths(files):
    return sorted(fact.name for fact in service_endpoints(files))


def test_fastapi_routers_nest_through_imports_and_constants():
    assert paths(
        {
            "src/app/api/carts.py": CARTS,
            "src/app/api/users.py": 'router = APIRouter()\n@router.get("/")\ndef users(): ...',
            "src/app/api/__init__.py": "from .users import router as user_routes",
            "src/app/v1.py": """
                from app.api import carts, user_routes
                api = APIRouter(prefix="/v1")
                api.include_router(carts.router)
                api.include_router(user_routes, prefix="/users")
            """,
            "src/app/config.py": 'class Settings(BaseSettings):\n    ROOT: str = "/api"',
            "src/app/main.py": """
                from .v1 import api
                def create():
                    app = FastAPI()
                    app.include_router(api, prefix=settings.ROOT)
            """,
        }
    ) == ["GET /api/v1/carts/{id}", "GET /api/v1/users/"]


def test_a_router_mounted_twice_has_both_paths_and_a_tests_mount_adds_none():
    mounted = 'from carts import router\napp.include_router(router, prefix="{}")\n'
    files = {
        "carts.py": CARTS,
        "main.py": mounted.format("/a") + mounted.format("/b"),
        "test_it.py": mounted.format("/c"),
    }
    assert paths(files) == ["GET /a/carts/{id}", "GET /b/carts/{id}"]


def test_a_flask_blueprints_prefix_is_replaced_where_it_is_registered():
    files = {
        "shop/carts/__init__.py": 'bp = Blueprint("carts", __name__, url_prefix="/carts")',
        "shop/carts/routes.py": 'from . import bp\n@bp.post("/clear")\ndef clear(): ...',
        "shop/users.py": 'bp = Blueprint("users", __name__, url_prefix="/old")\n@bp.get("/me")\ndef me(): ...',
        "shop/__init__.py": """
            from shop import carts, users
            app.register_blueprint(carts.bp)
            app.register_blueprint(users.bp, url_prefix="/users")
        """,
    }
    assert paths(files) == ["GET /users/me", "POST /carts/clear"]


def test_express_routers_through_each_kind_of_export():
    route = 'const router = express.Router(); router.get("/x", read);'
    files = {
        "routes/a.js": f"{route} module.exports = router;",
        "routes/b.ts": f"{route} export default router;",
        "routes/c.ts": f"{route} export {{ router as carts }};",
        "routes/d.js": f"module.exports = (db) => {{ {route} return router; }};",
        "routes/index.js": """
            import b from "./b.js";
            import { carts } from "@/routes/c";
            const api = Router().use("/a", auth, require("./a")).use("/d", require("./d")(db));
            [{ at: "/b", to: b }, { at: "/c", to: carts }].forEach((row) => api.use(row.at, row.to));
            export default api;
        """,
        "app.js": 'const routes = require("./routes"); app.use(cors()); app.use("/v1", routes);',
    }
    assert paths(files) == [f"GET /v1/{name}/x" for name in "abcd"]


def test_a_mount_in_the_same_file_is_among_the_context_lines():
    text = 'const router = Router();\nrouter.get("/x", read);\napp.use("/shops/:shop", router);'
    [found] = service_endpoints({"app.js": text})
    assert (found.name, found.context_lines) == ("GET /shops/:shop/x", (3,))


def test_django_patterns_routers_and_views():
    files = {
        "site/urls.py": """
            from django.urls import include, path
            urlpatterns = [path("api/", include([path("shop/", include("shop.urls"))]))]
        """,
        "shop/urls.py": r"""
            from django.urls import path, re_path
            router = DefaultRouter()
            router.register("carts", views.Carts)
            urlpatterns = [
                path("ping/", views.ping),
                path("pay/", views.pay),
                re_path(r"^years/(?P<year>\d{4})/$", views.Year.as_view()),
            ]
            urlpatterns += router.urls
        """,
        "shop/views.py": """
            class Carts(viewsets.ReadOnlyModelViewSet):
                @action(detail=True, methods=["post"])
                def clear(self, request, pk): ...
            class Year(generics.RetrieveAPIView):
                def delete(self, request): ...
            @api_view(["POST"])
            def pay(request): ...
        """,
    }
    assert handlers(service_endpoints(files)) == {
        "GET /api/shop/carts/": "Carts",
        "GET /api/shop/carts/{pk}/": "Carts",
        "POST /api/shop/carts/{pk}/clear/": "Carts.clear",
        "ANY /api/shop/ping/": "views.ping",
        "POST /api/shop/pay/": "pay",
        "GET /api/shop/years/<year>/": "Year",
        "DELETE /api/shop/years/<year>/": "Year.delete",
    }


def test_nests_global_prefix():
    files = {
        "src/main.ts": 'app.setGlobalPrefix("api", { exclude: ["health"] });',
        "src/a.ts": '@Controller() class A { @Get("carts") carts() {} @Get("health") health() {} }',
    }
    assert paths(files) == ["GET /api/carts", "GET /health"]


def test_nests_versions_follow_a_prefix_from_the_settings():
    files = {
        "config.ts": 'export default () => ({ apiPrefix: process.env.PREFIX || "api" });',
        "main.ts": 'app.setGlobalPrefix(config.get("app.apiPrefix")); app.enableVersioning({ defaultVersion: "1" });',
        "a.ts": """
            @Controller("a") class A { @Get() read() {} }
            @Controller({ path: "b", version: "2" }) class B { @Get() read() {} @Version("3") @Put() put() {} }
        """,
    }
    assert paths(files) == ["GET /api/v1/a", "GET /api/v2/b", "PUT /api/v3/b"]


def test_python_tells_an_empty_path_from_a_slash():
    routes = 'router = APIRouter()\n@router.get("")\n@router.put("/")\ndef carts(): ...'
    main = 'import carts\napp.include_router(carts.router, prefix="/carts")'
    assert paths({"carts.py": routes, "main.py": main}) == ["GET /carts", "PUT /carts/"]


def test_flasks_class_based_views_in_a_mounted_application():
    text = """
        class Cart(MethodView):
            def put(self): ...
        class Item(Resource):
            def delete(self): ...
        app.add_url_rule("/cart", view_func=Cart.as_view("cart"))
        api.add_resource(Item, "/items/<id>")
        site.mount("/old", app)
    """
    assert handlers(service_endpoints({"app.py": text})) == {
        "PUT /old/cart": "Cart.put",
        "DELETE /items/<id>": "Item.delete",
    }


def test_a_spring_controller_inherits_its_prefix():
    files = {
        "Base.java": '@RequestMapping("api") abstract class Base {}',
        "Carts.java": 'class Carts extends Base { @GetMapping("carts") void all() {} }',
    }
    assert paths(files) == ["GET /api/carts"]


def test_go_groups_passed_to_namesakes_and_routers_that_are_returned():
    register = 'package a\nfunc (h *Handler) Register(db DB, g *gin.RouterGroup) { g.GET("/%s", h.read) }'
    files = {
        "cart/http.go": register % "items",
        "user/http.go": register % "me",
        "admin/http.go": 'package a\nfunc Routes() http.Handler { r := chi.NewRouter(); r.Get("/jobs", jobs); return r }',
        "main.go": """
            package main
            import "example.com/shop/admin"
            func main() {
                v1 := gin.New().Group("/v1")
                first := cart.NewHandler()
                first.Register(db, v1.Group("/cart"))
                deps.Users.Register(db, v1.Group("/users"))
                http.Handle("/admin/", http.StripPrefix("/admin", admin.Routes()))
            }
        """,
    }
    assert paths(files) == ["GET /admin/jobs", "GET /v1/cart/items", "GET /v1/users/me"]


def test_aspnet_extension_methods_and_a_base_controllers_route():
    files = {
        "Program.cs": 'var app = builder.Build(); app.MapGroup("/v1").MapCarts();',
        "Carts.cs": 'static class Carts { static void MapCarts(this RouteGroupBuilder g) { g.MapGet("/carts", All); } }',
        "Base.cs": '[Route("api/[controller]")] abstract class Base : ControllerBase {}',
        "Users.cs": 'class UsersController : Base { [HttpGet("me")] void Me() {} }',
    }
    assert paths(files) == ["GET /api/Users/me", "GET /v1/carts"]


def test_a_constant_of_another_file_is_filled_in_and_an_unknown_one_is_shown():
    files = {
        "Paths.java": 'class Paths { static final String API = "/api"; static final String CARTS = API + "/carts"; }',
        "A.java": "class A { @GetMapping(Paths.CARTS) void a() {} @GetMapping(Other.USERS) void b() {} }",
    }
    assert paths(files) == ["GET /api/carts", "GET …"]


def test_cycles_end_and_paths_do_not_multiply_without_bound():
    lines = [f"const r{level} = Router();" for level in range(40)]
    lines += [f'r{level + 1}.use(["/a", "/b"], r{level});' for level in range(39)]
    found = paths({"a.js": "\n".join([*lines, 'r0.use("/loop", r2); r0.get("/x", read);'])})
    assert len(found) == MAX_PATHS
    assert all(name.endswith("/x") for name in found)


def test_endpoints_that_are_not_from_code_pass_unchanged():
    facts = [
        StoredFact(Fact("endpoint", name, 1, (1, 1), owner="Cart"), 1, Document(f"file:///a/{path}", path))
        for name, path in [("Cart/AddItem", "cart.proto"), ("GET /a/${b}", "openapi.yaml")]
    ]
    assert with_full_paths(facts, lambda path, _: path) == facts


def test_nest_s_router_module_gives_its_prefixes_to_each_module_s_controllers():
    files = {
        "src/main.ts": "app.setGlobalPrefix('api')",
        "src/app.module.ts": """
            import { RouterModule } from '@nestjs/core';
            import { StaffModule } from './staff/module';
            import { routes } from './routes';
            @Module({ imports: [RouterModule.register([{ module: StaffModule, path: 'admin', children: routes }])] })
            export class AppModule {}
        """,
        "src/routes.ts": """
            import { Routes } from '@nestjs/core';
            import { BillsModule } from 'src/bills/module';
            import { FeesModule } from '@fees';
            import { MailModule } from './mail/module';
            const inner = [{ path: 'fees', module: FeesModule }];
            export const routes: Routes = [
              { path: 'money', children: [{ path: '/bills', module: BillsModule }, ...inner] },
              { path: 'post', children: [MailModule] },
            ];
        """,
    }
    for name in ("staff", "bills", "fees", "mail", "open"):
        files[f"src/{name}/list.ts"] = (
            f"@Controller('{name[0]}') export class List {{ @Get(':id') one() {{}} }}"
        )
        files[f"src/{name}/module.ts"] = (
            f"import {{ List }} from './list';\n@Module({{ controllers: [List] }})\nexport class {name.title()}Module {{}}"
        )
    files["src/mail/module.ts"] = """
        import { List } from './list';
        export class MailModule { static forRoot() { return { module: MailModule, controllers: [List] }; } }
    """
    assert paths(files) == [
        "GET /api/admin/money/bills/b/:id",
        "GET /api/admin/money/fees/f/:id",
        "GET /api/admin/post/m/:id",
        "GET /api/admin/s/:id",
        "GET /api/o/:id",
    ]
