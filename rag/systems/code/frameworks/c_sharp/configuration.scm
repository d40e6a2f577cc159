; The environment, and IConfiguration.
; if: GetEnvironmentVariable|(?i:config(uration)?)(\[|\s*\.Get)
(member_access_expression name: (identifier) @setting (#eq? @setting "GetEnvironmentVariable") (#set! name "0"))
((element_access_expression expression: (_) @_from subscript: (bracketed_argument_list (argument (_) @name))) @setting
  (#match? @_from "(?i)config(uration)?$") (#set! key))
(member_access_expression expression: (_) @_from name: [(identifier) @setting (generic_name (identifier) @setting)]
  (#match? @_from "(?i)config(uration)?$") (#any-of? @setting "GetValue" "GetSection" "GetRequiredSection")
  (#set! key) (#set! name "0") (#set! default "defaultValue 1"))
(member_access_expression name: (identifier) @setting
  (#eq? @setting "GetConnectionString") (#set! key) (#set! name "0") (#set! format "ConnectionStrings:{}"))
