; if: import
(import_from_statement module_name: (_) @module name: (dotted_name) @import @symbol)
(import_from_statement module_name: (_) @module name: (aliased_import name: (_) @symbol alias: (_) @alias) @import)
(import_statement name: (dotted_name) @import @symbol)
(import_statement name: (aliased_import name: (_) @symbol alias: (_) @alias) @import)
