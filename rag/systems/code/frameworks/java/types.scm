; Java's `new X()`, `X.class` and injected fields, which jvm/ cannot match.
; if: ProducerRecord|amqp|NewTopic|eventuate|GrpcClient|ImplBase
(object_creation_expression type: [(type_identifier) @publishes (generic_type (type_identifier) @publishes)]
  (#eq? @publishes "ProducerRecord") (#set! name "0"))
(object_creation_expression type: (type_identifier) @declaration
  (#any-of? @declaration "Queue" "TopicExchange" "DirectExchange" "FanoutExchange" "NewTopic") (#set! name "0"))
(formal_parameter type: (type_identifier) @declaration (#match? @declaration "^(NewTopic|Queue|\\w*Exchange)$"))
(method_invocation name: (_) @declaration
  (#any-of? @declaration "name" "getName") (#set! receiver "^(NewTopic|Queue|\\w*Exchange)$") (#set! name "receiver"))
(method_invocation name: (_) @consumes arguments: (argument_list . (class_literal (_) @label))
  (#any-of? @consumes "onEvent" "onMessage") (#set! kind "message"))
(field_declaration type: (_) @client @label
  (#match? @client "(Blocking|Future)Stub$") (#set! service "(?:.*\\.)?(\\w+)(?:Blocking|Future)Stub"))
(class_declaration (modifiers) @_marks (superclass (_) @server)
  (#match? @_marks "@\\w*(Service|Component|Singleton)\\b") (#match? @server "ImplBase$")
  (#set! service "(?:.*\\.)?(\\w+)ImplBase"))
(superclass (_) @server (#match? @server "ImplBase$") (#set! class) (#set! service "(?:.*\\.)?(\\w+)ImplBase"))
