; if: env|_ENV
((subscript_expression . (variable_name) @_from (_) @name) @setting (#eq? @_from "$_ENV"))
(function_call_expression function: (name) @setting
  (#any-of? @setting "getenv" "env") (#set! name "0") (#set! default "1"))
