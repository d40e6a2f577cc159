; echo takes its middleware after the handler. routers.scm has the rest.
; if: labstack/echo
(call_expression function: (selector_expression field: (_) @route)
  (#any-of? @route "Any" "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS") (#set! path "0") (#set! handler "1"))
