; KafkaJS, node-rdkafka and kafka-node.
; if: (?i:kafka|producer)
(call_expression function: (member_expression property: (_) @publishes)
  (#any-of? @publishes "send" "produce") (#set! receiver "producer|kafka") (#set! name "topic 0"))
([(array (object (pair key: (_) @_key)) @publishes)
  (variable_declarator value: (object (pair key: (_) @_key)) @publishes)]
  (#eq? @_key "messages") (#set! name "topic"))
