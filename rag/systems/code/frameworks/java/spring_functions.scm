; if: springframework\.web\.(reactive\.function\.server|servlet\.function)
(method_invocation name: (_) @_adds
  arguments: (argument_list
    . [(method_invocation name: (_) @route) (method_invocation object: (method_invocation name: (_) @route))]
    (_) @handler .)
  (#any-of? @_adds "route" "andRoute") (#any-of? @route "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS")
  (#set! trust "always") (#set! path "0"))
(method_invocation name: (_) @route arguments: (argument_list . [(method_reference) (lambda_expression)] @handler .)
  (#any-of? @route "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS") (#set! trust "always"))
(method_invocation name: (_) @nest
  arguments: (argument_list
    . [(method_invocation name: (_) @_path arguments: (argument_list (_) @path))
       (method_invocation object: (method_invocation name: (_) @_path arguments: (argument_list (_) @path)))])
  (#any-of? @nest "nest" "andNest") (#eq? @_path "path") (#set! body "-1"))
