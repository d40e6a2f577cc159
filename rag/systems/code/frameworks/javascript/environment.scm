; The environment, NestJS's ConfigService, node-config, and helpers that are named for it.
; if: \.listen\(|env|Env|(?i:config(service)?\.get)
((member_expression object: (_) @of property: (_) @label) @setting
  (#match? @of "(?i)env$") (#not-eq? @label "hasOwnProperty")
  (#set! receiver "^(process|import.meta|Bun)\\.env$"))
((subscript_expression object: (_) @of index: (_) @name) @setting
  (#match? @of "(?i)env$") (#set! receiver "^(process|import.meta|Bun)\\.env$"))
(variable_declarator
  name: (object_pattern
    [(shorthand_property_identifier_pattern) @label
     (object_assignment_pattern left: (_) @label right: (_) @default)
     (pair_pattern key: (_) @label value: [(identifier) (assignment_pattern right: (_) @default)])] @setting)
  value: (_) @_from
  (#match? @_from "^(process|import.meta|Bun)\\.env($| as)"))
(call_expression function: (member_expression object: (_) @_from property: (_) @setting)
  (#eq? @_from "Deno.env") (#eq? @setting "get") (#set! name "0"))
(call_expression function: (member_expression object: (_) @_from property: (_) @setting)
  (#match? @_from "(?i)config(Service)?$") (#any-of? @setting "get" "getOrThrow")
  (#set! key) (#set! name "0") (#set! default "1"))
(call_expression function: [(identifier) @setting (member_expression property: (_) @setting)] @_function
  (#match? @_function "(^|\\.)_?env\\.\\w+$|((?<![A-Za-z])(get)?env|Env)(?![a-z])\\w*$")
  (#not-match? @setting "(?i)(^|_)(un)?(set|put|del|remove|clear|stub|with|add)")
  (#set! guess) (#set! name "0") (#set! default "default defaultValue fallback 1"))

; The port that it listens on.
([(call_expression function: (member_expression property: (_) @label) arguments: (arguments . (number) @default))
  (variable_declarator name: (_) @label value: (number) @default)] @setting
  (#any-of? @label "listen" "port" "PORT") (#set! key) (#set! format "port"))
