; NestJS's `RouterModule` gives a module a prefix, which holds for that module's own controllers.
; if: \b(module|controllers):|@nestjs/core
((object (pair key: (_) @_path value: (_) @path)) @nest (#eq? @_path "path"))
((object (pair key: (_) @_key value: (_) @target) @mount) @_row
  (#any-of? @_key "module" "children") (#match? @_row "\\bpath\\b"))
(pair key: (_) @_key value: [(identifier) @mount @target (array (spread_element (identifier) @mount @target))]
  (#eq? @_key "children") (#set! whole))
(export_statement
  (decorator (call_expression arguments: (arguments (object (pair key: (_) @mount value: (_) @target)))))
  (class_declaration name: (_) @on)
  (#eq? @mount "controllers"))
(class_declaration
  (decorator (call_expression arguments: (arguments (object (pair key: (_) @mount value: (_) @target)))))
  name: (_) @on
  (#eq? @mount "controllers"))
; A dynamic module names itself.
(object (pair key: (_) @_key value: (_) @on) (pair key: (_) @mount value: (_) @target)
  (#eq? @_key "module") (#eq? @mount "controllers"))
