; FastAPI, Starlette, Flask, Flask-RESTful, flask-restx, Django Ninja, Sanic and aiohttp.
; if: @[\w.]+\.(get|post|put|patch|delete|head|options|route|api_route|websocket)\(
; if: FastAPI|Router|Starlette|Flask|Blueprint|Namespace|\.namespace\(|Api\(|NinjaAPI|aiohttp
; if: \.(add_api_route|add_url_rule|add_resource|include_router|mount|register_blueprint|add_namespace|add_router)\(

(call function: [(identifier) @router (attribute attribute: (_) @router)]
  (#any-of? @router "FastAPI" "Starlette" "Flask" "Quart" "Sanic" "NinjaAPI"))
(call function: [(identifier) @router (attribute attribute: (_) @router)]
  (#any-of? @router "APIRouter" "Blueprint" "Router") (#set! part) (#set! path "prefix url_prefix"))
(call function: [(identifier) @router (attribute attribute: (_) @router)]
  (#eq? @router "Namespace") (#set! part) (#set! path "path 0"))
(call function: [(identifier) @router (attribute attribute: (_) @router)]
  (#eq? @router "Api") (#set! path "prefix") (#set! on "app 0"))
((type) @router.type (#any-of? @router.type "FastAPI" "Flask"))
((type) @router.type (#any-of? @router.type "APIRouter" "Blueprint") (#set! part))

(call function: (attribute attribute: (_) @group) (#eq? @group "namespace") (#set! path "path 0"))

(call function: (attribute attribute: (_) @mount)
  (#eq? @mount "include_router") (#set! target "router 0") (#set! path "prefix"))
(call function: (attribute attribute: (_) @mount)
  (#any-of? @mount "mount" "add_router" "add_subapp") (#set! target "app router 1") (#set! path "path prefix 0"))
(call function: (attribute attribute: (_) @mount)
  (#any-of? @mount "register_blueprint" "add_namespace")
  (#set! overrides) (#set! target "0") (#set! path "url_prefix path 1"))
(call function: (attribute attribute: (_) @mount)
  (#eq? @mount "init_app") (#set! receiver "^Api\\(") (#set! on "app 0") (#set! target "receiver"))

(decorator (call function: (attribute attribute: (_) @route))
  (#any-of? @route "get" "post" "put" "patch" "delete" "head" "options")
  (#set! path "path rule 0") (#set! returns "response_model response"))
(decorator (call function: (attribute attribute: (_) @route))
  (#any-of? @route "route" "api_route")
  (#set! trust "always") (#set! path "path rule 0") (#set! method "methods") (#set! verb "GET")
  (#set! returns "response_model"))
(decorator (call function: (attribute attribute: (_) @route))
  (#eq? @route "websocket") (#set! path "path 0") (#set! verb "WS"))
(call function: (attribute attribute: (_) @route)
  (#any-of? @route "add_api_route" "add_url_rule")
  (#set! path "path rule 0") (#set! handler "view_func endpoint 1:") (#set! method "methods") (#set! verb "GET"))
(call function: (attribute attribute: (_) @route)
  (#match? @route "^add_(get|post|put|patch|delete)$") (#set! path "0") (#set! handler "1"))
(call function: (attribute object: (_) @_module attribute: (_) @route)
  (#eq? @_module "web") (#any-of? @route "get" "post" "put" "patch" "delete") (#set! path "0") (#set! handler "1"))
(call function: (attribute attribute: (_) @route)
  (#eq? @route "add_resource") (#set! handler "0") (#set! path "1:"))
