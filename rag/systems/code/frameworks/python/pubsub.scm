; NATS, Redis, MQTT, and the brokers that have no other name for it.
; if: (?i:\bnats|\bstan\b|mqtt|redis|pubsub|kafka|amqp|rabbit|pika|broker|consumer\.subscribe)
(call function: (attribute attribute: (_) @publishes)
  (#any-of? @publishes "publish" "xadd") (#set! least "2") (#set! name "subject topic queue channel name 0"))
(call function: (attribute attribute: (_) @consumes)
  (#any-of? @consumes "subscribe" "psubscribe" "pull_subscribe") (#set! name "subject topic topics pattern 0"))
(call function: (attribute attribute: (_) @consumes)
  arguments: (argument_list [(dictionary (pair key: (_) @name)) (keyword_argument value: (dictionary (pair key: (_) @name)))])
  (#any-of? @consumes "xread" "xreadgroup"))
