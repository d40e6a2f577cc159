; sarama, kafka-go, franz-go and confluent-kafka-go.
; if: (?i:kafka)|sarama|kgo
(composite_literal type: (qualified_type name: (_) @publishes)
  (#any-of? @publishes "ProducerMessage" "Message" "Writer" "WriterConfig" "TopicPartition" "Record")
  (#set! name "Topic"))
(call_expression function: (selector_expression field: (_) @publishes)
  (#eq? @publishes "DefaultProduceTopic") (#set! name "0"))
(composite_literal type: (qualified_type name: (_) @consumes)
  (#eq? @consumes "ReaderConfig") (#set! name "Topic GroupTopics"))
(call_expression function: (selector_expression field: (_) @consumes)
  (#any-of? @consumes "Consume" "ConsumePartition" "SubscribeTopics") (#set! least "2") (#set! name "0"))
(call_expression function: (selector_expression field: (_) @consumes)
  (#eq? @consumes "ConsumeTopics") (#set! name "0:"))
