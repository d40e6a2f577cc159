; if: io\.ktor\.(server\.)?routing
(call_expression (call_expression . (identifier) @nest) (annotated_lambda) (#eq? @nest "route") (#set! path "0"))
(call_expression (call_expression . (identifier) @route) (annotated_lambda)
  (#any-of? @route "get" "post" "put" "patch" "delete" "head" "options")
  (#set! trust "always") (#set! path "path 0") (#set! handler "-1"))
(call_expression . (identifier) @route (annotated_lambda)
  (#any-of? @route "get" "post" "put" "patch" "delete" "head" "options") (#set! trust "always") (#set! handler "-1"))
; A function that extends `Route` adds to the nests that it is called in.
(lambda_literal (call_expression . (identifier) @mount @target (value_arguments) .) (#set! function))
