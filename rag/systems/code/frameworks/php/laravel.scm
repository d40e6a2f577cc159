; if: Schema::
(scoped_call_expression scope: (_) @_class name: (_) @table
  (#eq? @_class "Schema") (#eq? @table "create") (#set! name "0") (#set! body "1"))
(scoped_call_expression scope: (_) @_class name: (_) @table
  (#eq? @_class "Schema") (#eq? @table "table") (#set! change "alter") (#set! name "0") (#set! body "1"))
(scoped_call_expression scope: (_) @_class name: (_) @table
  (#eq? @_class "Schema") (#any-of? @table "drop" "dropIfExists") (#set! change "drop") (#set! name "0"))
(scoped_call_expression scope: (_) @_class name: (_) @table
  (#eq? @_class "Schema") (#eq? @table "rename") (#set! change "rename") (#set! name "0") (#set! new "1"))

; The calls of a table's builder.
(member_call_expression name: (_) @column (#eq? @column "dropColumn") (#set! dropped "0:"))
(member_call_expression name: (_) @column (#eq? @column "renameColumn") (#set! old "0") (#set! new "1"))
(member_call_expression name: (_) @column (#any-of? @column "id" "increments") (#set! added "0") (#set! implied "id"))
(member_call_expression name: (_) @column (#eq? @column "timestamps") (#set! implied "created_at updated_at"))
(member_call_expression name: (_) @column (#eq? @column "softDeletes") (#set! implied "deleted_at"))
(member_call_expression name: (_) @column (#eq? @column "rememberToken") (#set! implied "remember_token"))
(member_call_expression object: (variable_name) name: (_) @column
  (#not-match? @column "^(drop|index|unique|primary|foreign$|comment|engine|charset|collat|fullText)") (#set! added "0"))
