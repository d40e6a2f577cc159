; The environment, and tonic's gRPC clients.
; if: env(::var|!)|Client::connect
(call_expression function: (scoped_identifier name: (_) @setting) @_function
  (#match? @_function "env::var(_os)?$") (#set! name "0"))
(macro_invocation macro: (identifier) @setting (token_tree . (string_literal) @name)
  (#any-of? @setting "env" "option_env"))
(call_expression function: (scoped_identifier name: (_) @client)
  (#eq? @client "connect") (#set! service "(?:\\w+::)*(\\w+)Client\\.connect"))
