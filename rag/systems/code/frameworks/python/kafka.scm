; kafka-python, aiokafka and confluent-kafka.
; if: (?i:kafka|producer)
(call function: (attribute attribute: (_) @publishes)
  (#any-of? @publishes "send" "produce") (#set! least "2") (#set! receiver "producer|kafka") (#set! name "topic 0"))
(call function: (attribute attribute: (_) @publishes) (#eq? @publishes "send_and_wait") (#set! name "topic 0"))
(call function: [(identifier) @consumes (attribute attribute: (_) @consumes)]
  (#any-of? @consumes "KafkaConsumer" "AIOKafkaConsumer") (#set! name "0:"))
