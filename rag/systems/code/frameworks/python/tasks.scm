; The tasks of Celery, Dramatiq and APScheduler.
; if: celery|dramatiq|schedul|periodic|@\w+\.task\b
(decorator [(identifier) @consumes (attribute attribute: (_) @consumes)
            (call function: [(identifier) @consumes (attribute attribute: (_) @consumes)])]
  (#any-of? @consumes "task" "shared_task" "actor") (#set! kind "task") (#set! name "name") (#set! function))
(decorator (call function: [(identifier) @consumes (attribute attribute: (_) @consumes)])
  (#any-of? @consumes "scheduled_job" "periodic_task") (#set! kind "periodic task") (#set! function))
