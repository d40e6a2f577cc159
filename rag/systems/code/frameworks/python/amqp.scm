; pika and kombu.
; if: basic_publish|basic_consume|queue_bind|queue_declare|routing_key
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "basic_publish") (#set! kind "queue") (#set! name "routing_key 1") (#set! exchange "exchange 0"))
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "publish") (#set! kind "queue") (#set! name "routing_key") (#set! exchange "exchange"))
(call function: (attribute attribute: (_) @consumes)
  (#any-of? @consumes "basic_consume" "basic_get") (#set! kind "queue") (#set! name "queue 0"))
(call function: (attribute attribute: (_) @consumes)
  (#eq? @consumes "consume") (#set! receiver "channel") (#set! kind "queue") (#set! name "queue 0"))
(call function: (attribute attribute: (_) @consumes)
  (#eq? @consumes "queue_bind")
  (#set! kind "binding") (#set! name "routing_key 2") (#set! exchange "exchange 1") (#set! queue "queue 0"))
(call function: (attribute attribute: (_) @declaration) (#eq? @declaration "queue_declare") (#set! name "queue 0"))
