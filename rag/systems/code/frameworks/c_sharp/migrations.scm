; Entity Framework Core.
; if: igrationBuilder
(member_access_expression name: (identifier) @table
  (#eq? @table "CreateTable") (#set! name "name 0") (#set! added "columns 1"))
(generic_name (identifier) @table
  (#eq? @table "AddColumn") (#set! change "alter") (#set! name "table 1") (#set! added "name 0"))
(member_access_expression name: (identifier) @table
  (#eq? @table "DropColumn") (#set! change "alter") (#set! name "table 1") (#set! dropped "name 0"))
(member_access_expression name: (identifier) @table
  (#eq? @table "RenameColumn") (#set! change "alter") (#set! name "table 1") (#set! old "name 0") (#set! new "newName 2"))
(member_access_expression name: (identifier) @table
  (#eq? @table "DropTable") (#set! change "drop") (#set! name "name 0"))
(member_access_expression name: (identifier) @table
  (#eq? @table "RenameTable") (#set! change "rename") (#set! name "name 0") (#set! new "newName"))
