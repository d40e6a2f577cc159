; The environment, django-environ, decouple, and helpers that are named for it.
; if: env|Env|config\(
((subscript value: (_) @of subscript: (_) @name) @setting
  (#match? @of "(?i)env(iron)?$") (#set! receiver "^os[.:]environ$"))
((comparison_operator . (_) @name (_) @of .) @setting (#match? @of "environ$") (#set! receiver "^os[.:]environ$"))
(call function: (attribute attribute: (_) @setting)
  (#any-of? @setting "get" "setdefault") (#set! receiver "^os[.:]environ$") (#set! name "0") (#set! default "default 1"))
(call function: [(identifier) @setting (attribute attribute: (_) @setting)]
  (#eq? @setting "getenv") (#set! name "key 0") (#set! default "default 1"))
(call function: [(identifier) @setting (attribute attribute: (_) @setting)] @_function
  (#match? @_function "(^|\\.)_?env\\.\\w+$|((?<![A-Za-z])(get)?env|Env)(?![a-z])\\w*$|^config$")
  (#not-match? @setting "(?i)(^|_)(un)?(set|put|del|remove|clear|stub|with|add)")
  (#set! guess) (#set! name "0") (#set! default "default fallback 1"))
