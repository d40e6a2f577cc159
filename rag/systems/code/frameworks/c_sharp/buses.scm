; Buses that route by a message's type: MassTransit, NServiceBus, Rebus, EasyNetQ and teams' own.
; if: MassTransit|Bus\b|[bB]us\.|Consumer<|IntegrationEvent|EasyNetQ|Endpoint\b|IHandleMessages|IRequestClient
(member_access_expression name: [(identifier) @publishes (generic_name (identifier) @publishes)]
  (#any-of? @publishes "Publish" "PublishAsync" "Send" "SendAsync")
  (#set! receiver "bus|endpoint|ConsumeContext|MessageSession|MessageHandlerContext")
  (#set! kind "message") (#set! type "0"))
(generic_name (identifier) @publishes (type_argument_list . (_) @label)
  (#eq? @publishes "IRequestClient") (#set! kind "message"))
(base_list (generic_name (identifier) @consumes (type_argument_list . (_) @label))
  (#any-of? @consumes "IConsumer" "IHandleMessages" "IAmStartedByMessages" "IIntegrationEventHandler")
  (#set! kind "message"))
(member_access_expression name: (generic_name (identifier) @consumes (type_argument_list . (_) @label))
  (#any-of? @consumes "Subscribe" "SubscribeAsync" "AddSubscription") (#set! kind "message"))
(property_declaration type: (generic_name (identifier) @consumes (type_argument_list . (_) @label))
  (#eq? @consumes "Event") (#set! kind "message"))
