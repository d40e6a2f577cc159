; RabbitMQ's client, Confluent's for Kafka, Azure Service Bus, CAP and Dapr.
; if: Basic(Publish|Consume)|QueueBind|(?i:kafka)|Messaging\.ServiceBus|ICapPublisher|CapSubscribe|Dapr
(member_access_expression name: (identifier) @publishes
  (#any-of? @publishes "BasicPublish" "BasicPublishAsync")
  (#set! kind "queue") (#set! exchange "exchange 0") (#set! name "routingKey 1"))
(member_access_expression name: (identifier) @consumes
  (#any-of? @consumes "BasicConsume" "BasicConsumeAsync") (#set! kind "queue") (#set! name "queue 0"))
(member_access_expression name: (identifier) @consumes
  (#any-of? @consumes "QueueBind" "QueueBindAsync")
  (#set! kind "binding") (#set! queue "queue 0") (#set! exchange "exchange 1") (#set! name "routingKey 2"))
(member_access_expression name: (identifier) @declaration
  (#any-of? @declaration "QueueDeclare" "QueueDeclareAsync") (#set! name "queue 0"))

(member_access_expression name: (identifier) @publishes
  (#any-of? @publishes "Produce" "ProduceAsync" "CreateSender") (#set! name "topic 0"))
(member_access_expression name: (identifier) @consumes
  (#any-of? @consumes "Subscribe" "CreateProcessor" "CreateReceiver") (#set! name "topic topics 0"))
(member_access_expression name: (identifier) @publishes
  (#any-of? @publishes "Publish" "PublishAsync") (#set! receiver "ICapPublisher") (#set! name "name 0"))
(member_access_expression name: (identifier) @publishes (#eq? @publishes "PublishEventAsync") (#set! name "topicName 1"))
(attribute name: (identifier) @consumes (#any-of? @consumes "CapSubscribe" "Topic") (#set! name "1 0"))
