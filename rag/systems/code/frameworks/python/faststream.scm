; if: faststream|broker\.publish\(|\.subscriber\(
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "publish") (#set! name "queue topic subject channel stream 1") (#set! exchange "exchange"))
(call function: (attribute attribute: (_) @publishes)
  (#eq? @publishes "publisher") (#set! name "queue topic subject channel stream 0") (#set! exchange "exchange"))
(call function: (attribute attribute: (_) @consumes)
  (#eq? @consumes "subscriber") (#set! name "queue subject channel stream 0"))
(call function: (identifier) @declaration
  (#any-of? @declaration "RabbitQueue" "RabbitExchange") (#set! name "routing_key name 0"))
