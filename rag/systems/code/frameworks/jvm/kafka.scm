; Spring Kafka, and Kafka's own clients.
; if: (?i:kafka)
((identifier) @publishes (#any-of? @publishes "ProducerRecord" "SendTo") (#set! name "value 0"))
((identifier) @publishes
  (#eq? @publishes "setHeader") (#set! of "0") (#set! receiver "\\bTOPIC$") (#set! name "1"))
((identifier) @publishes
  (#eq? @publishes "send") (#set! least "2") (#set! receiver "producer|template|kafka") (#set! name "0"))
((identifier) @consumes (#eq? @consumes "KafkaListener") (#set! name "topics topicPattern"))
((identifier) @consumes
  (#eq? @consumes "subscribe") (#set! of "0") (#set! receiver "^(\\w+\\.)?(of|asList|listOf|setOf|singleton\\w*)\\(")
  (#set! name "0"))
((identifier) @declaration (#eq? @declaration "NewTopic") (#set! name "0"))
((identifier) @declaration (#eq? @declaration "name") (#set! receiver "TopicBuilder") (#set! name "0"))
((identifier) @publishes @label (#eq? @publishes "sendDefault") (#set! least "1")
  (#set! format "${spring.kafka.template.default-topic}"))
