; Spring AMQP, RabbitMQ's own client, JMS and SQS.
; if: (?i:amqp|rabbit|jms)|SqsListener
((identifier) @publishes
  (#any-of? @publishes "convertAndSend" "convertSendAndReceive" "basicPublish" "send") (#set! least "3")
  (#set! receiver "rabbit|amqp|channel") (#set! kind "queue") (#set! exchange "0") (#set! name "1"))
((identifier) @publishes
  (#any-of? @publishes "convertAndSend" "convertSendAndReceive" "send") (#set! least "2")
  (#set! receiver "rabbit|amqp|jms") (#set! kind "queue") (#set! name "0"))
((identifier) @consumes
  (#any-of? @consumes "RabbitListener" "JmsListener" "SqsListener" "basicConsume" "setQueueNames")
  (#set! kind "queue") (#set! name "queues queuesToDeclare destination value 0"))
((identifier) @consumes
  (#eq? @consumes "QueueBinding") (#set! kind "queue") (#set! name "key") (#set! exchange "exchange"))
((identifier) @consumes
  (#eq? @consumes "queueBind") (#set! kind "binding") (#set! queue "0") (#set! exchange "1") (#set! name "2"))
((identifier) @consumes
  (#eq? @consumes "bind") (#set! receiver "BindingBuilder") (#set! kind "binding") (#set! queue "0"))
((identifier) @option (#eq? @option "to") (#set! exchange "0"))
((identifier) @option (#eq? @option "with") (#set! name "0"))
((identifier) @declaration
  (#match? @declaration "^(queueDeclare|Queue|durable|nonDurable|([tT]opic|[dD]irect|[fF]anout)?Exchange)$")
  (#set! name "value name 0"))
