; Celery, Dramatiq and APScheduler.
; if: celery|dramatiq|schedul|periodic|\.(delay\w*|apply_async|si?|send_task)\(
(decorator [(identifier) @consumes (attribute attribute: (_) @consumes)
            (call function: [(identifier) @consumes (attribute attribute: (_) @consumes)])]
  (#any-of? @consumes "task" "shared_task" "actor") (#set! kind "task") (#set! name "name") (#set! function))
(decorator (call function: [(identifier) @consumes (attribute attribute: (_) @consumes)])
  (#any-of? @consumes "scheduled_job" "periodic_task") (#set! kind "periodic task") (#set! function))
(call function: (attribute object: [(identifier) (attribute)] @label attribute: (_) @publishes)
  (#any-of? @publishes "delay" "delay_on_commit" "apply_async" "s" "si") (#set! kind "task"))
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "send_task") (#set! kind "task") (#set! name "name 0"))
((dictionary (pair key: (string (string_content) @_key))) @publishes
  (#eq? @_key "schedule") (#set! kind "periodic task") (#set! name "task"))
