; The environment, the properties of Spring and MicroProfile, and helpers that are named for the environment.
; if: \$\{|ConfigurationProperties|Property\(|env\w*\(|Env\w*\(
((annotation) @setting (#match? @setting "\\$\\{") (#set! placeholders))
((identifier) @declaration (#eq? @declaration "Value") (#set! name "value 0"))
((identifier) @settings (#eq? @settings "ConfigurationProperties") (#set! least "1") (#set! path "prefix value 0"))
((identifier) @setting (#eq? @setting "ConfigProperty") (#set! key) (#set! name "name") (#set! default "defaultValue"))
((identifier) @setting (#eq? @setting "getenv") (#set! name "0"))
((identifier) @setting
  (#any-of? @setting "get" "getOrDefault") (#set! receiver "^System.getenv\\(\\)$") (#set! name "0") (#set! default "1"))
((identifier) @setting
  (#any-of? @setting "getProperty" "getRequiredProperty") (#set! receiver "^System$|\\benv$|environment$")
  (#set! key) (#set! name "0") (#set! default "2 1"))
((identifier) @setting
  (#match? @setting "^(?!set|put|with|add)(env|\\w*Env)(?![a-z])") (#set! guess) (#set! name "0") (#set! default "1"))
