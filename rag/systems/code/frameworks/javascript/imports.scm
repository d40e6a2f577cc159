; if: import|export|require
(import_statement (import_clause [(identifier) @import @alias (namespace_import (identifier) @import @alias)])
  source: (_) @module)
(import_statement (import_clause (named_imports (import_specifier name: (_) @symbol alias: (_)? @alias) @import))
  source: (_) @module)
(export_statement (export_clause (export_specifier name: (_) @symbol alias: (_)? @alias) @import) source: (_) @module)
(variable_declarator
  name: [(identifier) @import @alias
         (object_pattern [(shorthand_property_identifier_pattern) @import @symbol
                          (pair_pattern key: (_) @symbol value: (_) @alias) @import])]
  value: (call_expression function: (identifier) @_require arguments: (arguments (string) @module))
  (#eq? @_require "require"))
(variable_declarator name: (identifier) @import @alias
  value: (member_expression
    object: (call_expression function: (identifier) @_require arguments: (arguments (string) @module))
    property: (_) @symbol)
  (#eq? @_require "require"))

(export_statement value: (_) @export)
(export_statement "default" declaration: (function_declaration name: (_) @export))
(export_specifier name: (_) @export alias: (_) @alias)
(export_specifier name: (_) @export @alias)
(assignment_expression left: (member_expression) @_exports
  right: [(object [(pair key: (_) @alias value: (_) @export) (shorthand_property_identifier) @export @alias])
          (_) @export]
  (#eq? @_exports "module.exports"))
(assignment_expression left: (member_expression object: (_) @_exports property: (_) @alias) right: (_) @export
  (#any-of? @_exports "exports" "module.exports"))
