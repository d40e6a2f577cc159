; Where Celery's tasks are sent or scheduled, which need not mention Celery.
; if: ["']schedule["']|\.(delay\w*|apply_async|si?|send_task)\(
(call function: (attribute object: [(identifier) (attribute)] @label attribute: (_) @publishes)
  (#any-of? @publishes "delay" "delay_on_commit" "apply_async" "s" "si") (#set! kind "task"))
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "send_task") (#set! kind "task") (#set! name "name 0"))
((dictionary (pair key: (string (string_content) @_key))) @publishes
  (#eq? @_key "schedule") (#set! kind "periodic task") (#set! name "task"))
