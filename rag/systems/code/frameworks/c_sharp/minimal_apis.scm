; ASP.NET's minimal APIs, Carter and SignalR.
; if: \.Map(Get|Post|Put|Patch|Delete|Methods|Group|Hub|HealthChecks)\b|WebApplication|RouteBuilder|RouteGroupBuilder
(member_access_expression name: (identifier) @router (#eq? @router "Build") (#set! receiver "WebApplication|^builder$"))
((member_access_expression name: (identifier) @router) @_maker (#eq? @_maker "WebApplication.Create"))
(parameter type: (identifier) @router.type (#any-of? @router.type "WebApplication" "IEndpointRouteBuilder"))
(parameter type: (identifier) @router.type (#eq? @router.type "RouteGroupBuilder") (#set! part))
(member_access_expression name: (identifier) @group (#eq? @group "MapGroup") (#set! path "prefix 0"))
((class_declaration (base_list (identifier) @_base)
  body: (declaration_list
    (constructor_declaration (constructor_initializer (argument_list . (argument (_) @path)))))) @nest
  (#eq? @_base "CarterModule"))

(member_access_expression name: (identifier) @route
  (#match? @route "^Map(Get|Post|Put|Patch|Delete)$")
  (#set! trust "always") (#set! path "pattern 0") (#set! handler "handler 1"))
(member_access_expression name: (identifier) @route
  (#eq? @route "MapMethods") (#set! trust "always") (#set! path "pattern 0") (#set! method "1") (#set! handler "2"))
(member_access_expression name: (identifier) @route
  (#eq? @route "Map") (#set! trust "router") (#set! path "0") (#set! handler "1"))
(member_access_expression name: (identifier) @route
  (#eq? @route "MapHealthChecks") (#set! trust "always") (#set! path "0") (#set! verb "GET"))
(generic_name (identifier) @route (#eq? @route "MapHub") (#set! trust "always") (#set! path "0") (#set! verb "WS"))
