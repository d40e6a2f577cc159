; if: :\s*Endpoint(WithoutRequest|<)
(expression_statement (invocation_expression function: (identifier) @route)
  (#any-of? @route "Get" "Post" "Put" "Patch" "Delete") (#set! least "1") (#set! trust "always") (#set! path "0:"))
