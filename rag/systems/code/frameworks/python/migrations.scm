; Alembic and Django.
; if: \bop\.|migrations\.
(call function: (attribute attribute: (_) @table)
  (#eq? @table "create_table") (#set! name "table_name 0") (#set! added "1:"))
(call function: (attribute attribute: (_) @table)
  (#eq? @table "CreateModel") (#set! name "name 0") (#set! added "fields 1") (#set! options "options"))
(call function: (attribute attribute: (_) @table)
  (#any-of? @table "drop_table" "DeleteModel") (#set! change "drop") (#set! name "table_name name 0"))
(call function: (attribute attribute: (_) @table)
  (#any-of? @table "rename_table" "RenameModel")
  (#set! change "rename") (#set! name "old_table_name old_name 0") (#set! new "new_table_name new_name 1"))
(call function: (attribute attribute: (_) @table)
  (#any-of? @table "add_column" "AddField") (#set! receiver "^(op|migrations)$")
  (#set! change "alter") (#set! name "table_name model_name 0") (#set! added "column name 1"))
(call function: (attribute attribute: (_) @table)
  (#any-of? @table "drop_column" "RemoveField") (#set! receiver "^(op|migrations)$")
  (#set! change "alter") (#set! name "table_name model_name 0") (#set! dropped "column_name name 1"))
(call function: (attribute attribute: (_) @table)
  (#any-of? @table "alter_column" "RenameField") (#set! receiver "^(op|migrations)$")
  (#set! change "alter") (#set! name "table_name model_name 0")
  (#set! old "column_name old_name 1") (#set! new "new_column_name new_name 2"))

(with_statement
  (with_clause (with_item value: (as_pattern (call function: (attribute attribute: (_) @table))))) body: (_) @body
  (#eq? @table "batch_alter_table") (#set! change "alter") (#set! name "table_name 0"))
(call function: (attribute attribute: (_) @column) (#eq? @column "add_column") (#set! added "0"))
(call function: (attribute attribute: (_) @column) (#eq? @column "drop_column") (#set! dropped "column_name 0"))
(call function: (attribute attribute: (_) @column)
  (#eq? @column "alter_column") (#set! old "column_name 0") (#set! new "new_column_name"))
