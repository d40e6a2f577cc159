; ASP.NET's controllers.
; if: [\[,]\s*(Http[A-Z]|Route|ApiController)|:\s*Controller\b
(attribute name: (_) @controller (#eq? @controller "ApiController"))
(attribute name: (_) @controller @action @option
  (#any-of? @action "Route" "RoutePrefix") (#set! path "template 0") (#set! absolute "/ ~/"))
(attribute name: (_) @action
  (#match? @action "^Http(Get|Post|Put|Patch|Delete|Head|Options)$")
  (#set! path "template 0") (#set! absolute "/ ~/") (#set! conventional "[controller]/[action]"))
; A public method with no route answers every verb, and is listed under the one that a browser uses.
((method_declaration (modifier) @_public returns: (_) @_result name: (_) @action) @_method
  (#eq? @_public "public") (#match? @_result "(Action|View)Result") (#not-match? @_method "[\\[,]\\s*(Http[A-Z]|Route\\(|NonAction)")
  (#set! implicit) (#set! verb "GET") (#set! conventional "[controller]/[action]"))
(attribute name: [(identifier) @option (generic_name (identifier) @option (type_argument_list) @returns)]
  (attribute_argument_list (attribute_argument (typeof_expression) @returns)?) @_arguments
  (#eq? @option "ProducesResponseType") (#match? @_arguments "20\\d|\\.(OK|Created|Accepted)"))
