; Django's URL patterns, and its REST framework's routers.
; if: django\.(conf\.)?urls|routers|urlpatterns

(call function: [(identifier) @router (attribute attribute: (_) @router)] (#match? @router "(?<!API)Router$"))
(call function: (identifier) @nest
  arguments: (argument_list (call function: (_) @_include arguments: (argument_list . [(list) (tuple . (list))] @body)))
  (#any-of? @nest "path" "re_path" "url") (#eq? @_include "include") (#set! path "0") (#set! format "{}"))
(call function: (identifier) @mount
  arguments: (argument_list (call function: (_) @_include
    arguments: (argument_list . [(string) @target (identifier) @target (attribute) @target (tuple . (_) @target)])))
  (#any-of? @mount "path" "re_path" "url") (#eq? @_include "include") (#set! path "0") (#set! format "{}"))
([(augmented_assignment right: (attribute) @mount @target)
  (assignment right: (attribute) @mount @target)
  (binary_operator (attribute) @mount @target)
  (list_splat (attribute) @mount @target)]
  (#match? @mount "\\.urls$"))
([(augmented_assignment left: (_) @_list right: (identifier) @mount @target)
  (assignment left: (_) @_list right: [(binary_operator (identifier) @mount @target)
                                       (list (list_splat (identifier) @mount @target))])]
  (#eq? @_list "urlpatterns"))

(call function: (identifier) @route arguments: (argument_list (call arguments: (argument_list (dictionary) @actions)))
  (#any-of? @route "path" "re_path" "url")
  (#set! trust "always") (#set! path "0") (#set! format "{}") (#set! handler "view 1"))
(call function: (identifier) @route
  (#any-of? @route "path" "re_path" "url")
  (#set! trust "always") (#set! path "route 0") (#set! format "{}") (#set! handler "view 1"))
(call function: (attribute attribute: (_) @route)
  (#eq? @route "register") (#set! receiver "trailing_slash=False")
  (#set! trust "always") (#set! path "prefix 0") (#set! format "{}") (#set! handler "viewset 1"))
(call function: (attribute attribute: (_) @route)
  (#eq? @route "register") (#set! receiver "router($|\\()")
  (#set! trust "always") (#set! path "prefix 0") (#set! format "{}/") (#set! handler "viewset 1"))
