; net/http, gorilla/mux, chi, gin, echo, Fiber, httprouter and go-zero.
; if: Mux|\b(mux|chi|gin|echo|fiber|httprouter)\.|Handler:|HandlerFunc:
; if: \.\s*(Handle\w*|Method(Func)?|Group|Route|Mount|PathPrefix|Any|GET|POST|PUT|PATCH|DELETE)\(
; if: \.(Get|Post|Put|Patch|Delete|All)\(\s*["`]/

(call_expression function: (selector_expression field: (_) @router) @_maker
  (#any-of? @_maker "http.NewServeMux" "mux.NewRouter" "chi.NewRouter" "chi.NewMux" "gin.New" "gin.Default"
    "echo.New" "fiber.New" "httprouter.New"))
((qualified_type) @router.type
  (#any-of? @router.type "http.ServeMux" "mux.Router" "chi.Router" "chi.Mux" "gin.Engine" "gin.IRouter"
    "gin.IRoutes" "echo.Echo" "fiber.App" "fiber.Router" "httprouter.Router"))
((qualified_type) @router.type (#any-of? @router.type "gin.RouterGroup" "echo.Group") (#set! part))

(call_expression function: (selector_expression field: (_) @mount)
  arguments: (argument_list . (_) [(identifier) (selector_expression) (call_expression)] @target .)
  (#eq? @mount "Route") (#set! function) (#set! path "0"))
(call_expression function: (selector_expression field: (_) @mount)
  arguments: (argument_list . [(identifier) (selector_expression)] @target .)
  (#eq? @mount "Group") (#match? @target "(?i)routes$") (#set! function))
(call_expression function: (selector_expression field: (_) @group)
  (#any-of? @group "Group" "Route" "PathPrefix" "Path") (#set! path "0"))
(call_expression function: (selector_expression field: (_) @mount)
  (#eq? @mount "Mount") (#set! path "0") (#set! target "1"))

(call_expression function: (selector_expression field: (_) @option) (#eq? @option "Methods") (#set! method "0:"))
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "Handle" "Handler" "HandlerFunc" "HandlePath" "MethodFunc") (#set! least "3")
  (#set! method "0") (#set! path "1") (#set! handler "2:"))
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "Method" "Match" "Add") (#set! least "3")
  (#set! trust "router") (#set! method "0") (#set! path "1") (#set! handler "2:"))
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "Handler" "HandlerFunc") (#set! trust "router") (#set! handler "0"))
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "HandleFunc" "Handle" "Any" "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS")
  (#set! path "0") (#set! handler "1:"))
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "Get" "Post" "Put" "Patch" "Delete" "Head" "Options" "All")
  (#set! trust "router") (#set! path "0") (#set! handler "1:"))
; A row of a table of routes.
((literal_value (keyed_element . (_) @_key)) @route
  (#eq? @_key "Method") (#set! method "Method") (#set! path "Path Pattern URI") (#set! handler "Handler HandlerFunc"))
