; The environment, Viper, envconfig, caarlos0/env, and helpers that are named for it.
; if: ":\d+"|env|Env|viper\.
(call_expression function: (selector_expression field: (_) @setting)
  (#any-of? @setting "Getenv" "LookupEnv") (#set! name "0") (#set! default "1"))
(call_expression function: (selector_expression operand: (_) @_package field: (_) @setting)
  (#eq? @_package "viper") (#match? @setting "^(Get\\w*|SetDefault)$") (#set! key) (#set! name "0") (#set! default "1"))
(call_expression function: (selector_expression field: (_) @setting)
  (#eq? @setting "BindEnv") (#set! key) (#set! name "1 0"))
(call_expression function: (_) @_function arguments: (argument_list . (unary_expression) . (_) @name @setting)
  (#match? @_function "Env(Var)?$") (#set! guess))
(call_expression function: [(identifier) @setting (selector_expression field: (_) @setting)] @_function
  (#match? @_function "(^|\\.)_?env\\.\\w+$|((?<![A-Za-z])(get)?env|Env)(?![a-z])\\w*$")
  (#not-match? @setting "(?i)(^|_)(un)?(set|put|del|remove|clear|stub|with|add)")
  (#set! guess) (#set! name "0") (#set! default "1"))

(call_expression function: (selector_expression field: (_) @prefix) @_function
  (#any-of? @_function "envconfig.Process" "envconfig.MustProcess")
  (#set! whole) (#set! path "0") (#set! target "1") (#set! delimiter "_"))
(call_expression function: (selector_expression field: (_) @prefix)
  arguments: (argument_list (composite_literal body: (literal_value (keyed_element (_) @_key (_) @path))))
  (#eq? @prefix "ParseWithOptions") (#eq? @_key "Prefix") (#set! target "0"))

; The port that it listens on.
(call_expression function: (selector_expression field: (_) @label)
  arguments: (argument_list (interpreted_string_literal) @default @setting)
  (#match? @label "^(Listen|Run$|Start$)") (#match? @default "^.:\\d+.$") (#set! key) (#set! format "port"))
