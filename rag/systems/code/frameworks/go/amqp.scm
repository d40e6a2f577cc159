; amqp091-go and go-rabbitmq.
; if: (?i:amqp|rabbit)|QueueBind|QueueDeclare
(call_expression function: (selector_expression field: (_) @publishes)
  (#match? @publishes "^Publish(With\\w+)?$") (#set! of "1") (#set! receiver "^\\[\\]string")
  (#set! kind "queue") (#set! name "1"))
(call_expression function: (selector_expression field: (_) @consumes)
  (#eq? @consumes "WithConsumerOptionsRoutingKey") (#set! kind "queue") (#set! name "0"))

(call_expression function: (selector_expression field: (_) @publishes)
  (#match? @publishes "^Publish(With\\w+)?$") (#set! least "5")
  (#set! kind "queue") (#set! exchange "0") (#set! name "1"))
(call_expression function: (selector_expression field: (_) @consumes)
  (#any-of? @consumes "Consume" "ConsumeWithContext") (#set! least "7") (#set! kind "queue") (#set! name "0"))
(call_expression function: (selector_expression field: (_) @consumes)
  (#eq? @consumes "QueueBind") (#set! kind "binding") (#set! queue "0") (#set! name "1") (#set! exchange "2"))
(call_expression function: (selector_expression field: (_) @declaration)
  (#any-of? @declaration "QueueDeclare" "QueueDeclarePassive") (#set! name "0"))
