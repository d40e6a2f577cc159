; NATS, Redis, MQTT, and the brokers that have no other name for it.
; if: (?i:\bnats|\bstan\b|mqtt|redis|pubsub|kafka|amqp|rabbit|broker|consumer\S?\.subscribe)
(call_expression function: (member_expression property: (_) @publishes)
  (#any-of? @publishes "publish" "xadd" "xAdd") (#set! name "subject topic 0"))
(call_expression function: (member_expression property: (_) @consumes)
  (#any-of? @consumes "subscribe" "psubscribe" "pSubscribe" "pullSubscribe") (#set! name "topic topics 0"))
(call_expression function: (member_expression object: (_) @_from property: (_) @consumes)
  (#match? @_from "\\.consumers$") (#eq? @consumes "add") (#set! name "filter_subject filter_subjects 0"))
