; Express, and what copies its calls: Fastify, Hono, Koa's router and restify.
; if: express|Router|[fF]astify|Hono|\.(use|route)\(|\.(get|post|put|patch|delete|head|options|all)\(\s*[\["'`]

(call_expression function: (identifier) @router (#any-of? @router "express" "fastify" "Fastify"))
((call_expression function: (call_expression) @_module) @router (#match? @_module "^require\\(.(express|fastify).\\)"))
(call_expression function: [(identifier) @router (member_expression property: (_) @router)]
  (#eq? @router "Router") (#set! part))
(new_expression constructor: [(identifier) @router (member_expression property: (_) @router)]
  (#any-of? @router "Router" "Hono") (#set! path "prefix"))
(call_expression function: (member_expression property: (_) @group)
  (#any-of? @group "routes" "basePath") (#set! path "0"))

(call_expression function: (member_expression property: (_) @route) arguments: (arguments (object))
  (#eq? @route "route") (#set! path "url path") (#set! method "method") (#set! handler "handler"))
(call_expression function: (member_expression property: (_) @mount)
  (#eq? @mount "route") (#set! least "2") (#set! path "0") (#set! target "1"))
(call_expression function: (member_expression property: (_) @group) (#eq? @group "route") (#set! path "0"))
(call_expression function: (member_expression property: (_) @mount)
  (#eq? @mount "use") (#set! path "0") (#set! target "0:"))
(call_expression function: (member_expression property: (_) @group)
  arguments: (arguments . [(arrow_function) (function_expression)])
  (#eq? @group "register") (#set! path "prefix"))
(call_expression function: (member_expression property: (_) @mount)
  (#eq? @mount "register") (#set! receiver "fastify|app$|server$|instance$")
  (#set! function) (#set! target "0") (#set! path "prefix"))

(call_expression function: (member_expression object: (call_expression) property: (_) @route)
  (#any-of? @route "get" "post" "put" "patch" "delete" "head" "options" "all")
  (#set! after "route") (#set! trust "router") (#set! handler "0:"))
(call_expression function: (member_expression property: (_) @route)
  (#any-of? @route "get" "post" "put" "patch" "delete" "head" "options" "all")
  (#set! trust "router") (#set! path "0") (#set! handler "handler 1:"))
