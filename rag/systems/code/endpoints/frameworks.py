"""What each web framework calls its routers, routes, groups and annotations."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from istok.rag.systems.code.routing import ANY, METHODS, Role
from istok.rag.systems.code.syntax import words


def _verbs(spell: Callable[[str], str]) -> dict[str, str]:
    return {spell(method): method for method in METHODS}


@dataclass(frozen=True)
class Routers:
    """The frameworks of a language that add endpoints by calling a router. Routes map to a default method."""

    # The calls that make a router, and the types of a router.
    makers: frozenset[str]
    types: frozenset[str] = frozenset()
    # Routes whose names no HTTP client or collection shares.
    routes: Mapping[str, str] = field(default_factory=dict)
    # Routes such as `get`, which count only on a router or as a decorator.
    verbs: Mapping[str, str] = field(default_factory=dict)
    # The calls that give a router with a longer prefix, or pass one to a function.
    groups: frozenset[str] = frozenset()
    mounts: Mapping[str, Role] = field(default_factory=dict)
    # Routes that the framework itself answers, with no handler.
    built_in: frozenset[str] = frozenset()
    # Whether `router.Extend()` may pass the router to an extension method.
    has_extensions: bool = False


ROUTERS = {
    # FastAPI, Starlette, Flask and Flask-RESTful.
    "python": Routers(
        makers=words("FastAPI APIRouter Starlette Flask Blueprint Api"),
        types=words("FastAPI APIRouter Flask Blueprint"),
        routes={"add_api_route": "GET", "add_url_rule": "GET", "add_resource": ANY},
        verbs={**_verbs(str.lower), "route": "GET", "api_route": "GET", "websocket": "WS"},
        mounts={"include_router": Role.ADDS, "mount": Role.ADDS, "register_blueprint": Role.OVERRIDES},
    ),
    # Express, and what copies its calls.
    "javascript": Routers(
        makers=words("express Router express.Router fastify Fastify Hono"),
        types=words("Express Application Router IRouter FastifyInstance"),
        verbs={**_verbs(str.lower), "all": ANY},
        groups=words("route"),
        mounts={"use": Role.ADDS},
    ),
    # net/http, gorilla/mux, chi, gin, echo and Fiber.
    "go": Routers(
        makers=words("""
            http.NewServeMux mux.NewRouter chi.NewRouter chi.NewMux gin.New gin.Default echo.New fiber.New
        """),
        types=words("""
            http.ServeMux mux.Router chi.Router chi.Mux gin.Engine gin.RouterGroup gin.IRouter gin.IRoutes
            echo.Echo echo.Group fiber.App fiber.Router
        """),
        routes={"HandleFunc": ANY, "Handle": ANY, "MethodFunc": ANY, **_verbs(str.upper)},
        verbs={
            **_verbs(str.title),
            **dict.fromkeys(("Any", "All", "Match", "Add", "Method", "Handler", "HandlerFunc"), ANY),
        },
        groups=words("Group Route PathPrefix Path"),
        mounts={"Mount": Role.ADDS},
    ),
    # ASP.NET's minimal APIs.
    "c_sharp": Routers(
        makers=words("builder.Build WebApplication.Create"),
        types=words("WebApplication IEndpointRouteBuilder RouteGroupBuilder"),
        routes={
            **_verbs(lambda method: f"Map{method.title()}"),
            "MapMethods": ANY,
            "MapHealthChecks": "GET",
        },
        verbs={"Map": ANY},
        groups=words("MapGroup"),
        built_in=words("MapHealthChecks"),
        has_extensions=True,
    ),
}
# What a router is called where neither its value nor its type is in the file.
ROUTER_NAMES = words("app router mux fastify")
PATH_KEYWORDS = ("path", "rule", "pattern")
PREFIX_KEYWORDS = ("prefix", "url_prefix")
HANDLER_KEYWORDS = ("view_func", "endpoint", "handler")
# Echo takes its middleware after the handler, and the others before it.
HANDLER_FIRST = "labstack/echo"


@dataclass(frozen=True)
class Controllers:
    """The frameworks of a language that mark a class's methods with annotations."""

    routes: Mapping[str, str]
    # The annotations that hold a path: of a class, or of a method beside one of `routes`.
    prefixes: frozenset[str]
    # A class with one of these calls the endpoints that it describes.
    clients: frozenset[str] = frozenset()
    needs_prefix: bool = False
    # A method's path that starts like this ignores the class's prefix.
    absolute: tuple[str, ...] = ()
    # The path of a method that has none, in a class that has none.
    conventional: str = ""


CONTROLLERS = {
    # Spring.
    "java": Controllers(
        routes={**_verbs(lambda method: f"{method.title()}Mapping"), "RequestMapping": ANY},
        prefixes=words("RequestMapping"),
        clients=words("FeignClient ReactiveFeignClient"),
    ),
    # NestJS.
    "javascript": Controllers(
        routes={**_verbs(str.title), "All": ANY, "Sse": "GET"},
        prefixes=words("Controller"),
        needs_prefix=True,
    ),
    # ASP.NET.
    "c_sharp": Controllers(
        routes={**_verbs(lambda method: f"Http{method.title()}"), "Route": ANY},
        prefixes=words("Route RoutePrefix"),
        absolute=("/", "~/"),
        conventional="[controller]/[action]",
    ),
}

# The annotations of a parameter that is the request's body or query, and of one that is a single value.
REQUEST_MARKS = words(
    "RequestBody ModelAttribute RequestPart Body Query FromBody FromForm FromQuery AsParameters"
)
SCALAR_MARKS = words("PathVariable Param FromRoute RequestHeader Headers FromHeader")
# The annotations and types of a parameter that the framework supplies.
SUPPLIED_MARKS = words("""
    Depends Security BackgroundTasks Request Response NextFunction Req Res FromServices HttpContext
    CancellationToken ClaimsPrincipal AuthenticationPrincipal Principal HttpServletRequest HttpServletResponse
    Model ModelMap BindingResult RedirectAttributes
""")
# ASP.NET and FastAPI supply services by their type alone, and these are known by their usual names.
SUPPLIED_TYPE = re.compile(
    r"(?:Context|Service|Manager|Client|Provider|Repository|Factory|Dep)$|^I[A-Z][a-z]+er$"
)
# Go's handlers name their types only where they decode and encode them.
DECODERS = words(
    "Decode Unmarshal Bind BindJSON ShouldBind ShouldBindJSON ShouldBindQuery BodyParser DecodeJSON"
)
ENCODERS = words("Encode Marshal JSON IndentedJSON")
# Types that tell nothing of what an endpoint takes or returns.
STANDARD_TYPES = words("""
    Annotated Any Array Boolean Collection Date DateTime Dict Double Float Guid IEnumerable IList Instant Int
    Integer Iterable List Literal LocalDate LocalDateTime Long Map None Object Optional Sequence Set String
    UUID Union Unit Void Dictionary Record Partial Promise Observable Task ValueTask CompletableFuture Mono
    Flux Flow Page ResponseEntity HttpEntity ActionResult IActionResult IResult Results Ok Created NotFound
    NoContent BadRequest Response ModelAndView MutableMap H Body Query Path Header Form File Cookie
""")
