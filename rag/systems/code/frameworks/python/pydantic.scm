; A subclass of `BaseSettings` from another file is known only by its base's name.
; if: Settings
(class_definition superclasses: (argument_list (_) @settings) (#match? @settings "Settings$"))
([(keyword_argument name: (_) @_key value: (_) @name) (assignment left: (_) @_key right: (_) @name)
  (pair key: (string (string_content) @_key) value: (_) @name)] @prefix
  (#eq? @_key "env_prefix") (#set! sets "prefix"))
([(keyword_argument name: (_) @_key value: (_) @name) (assignment left: (_) @_key right: (_) @name)] @prefix
  (#eq? @_key "env_nested_delimiter") (#set! sets "delimiter"))
