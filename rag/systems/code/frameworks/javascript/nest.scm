; NestJS, and routing-controllers, which has the same decorators.
; if: @nestjs/|Controller\(|setGlobalPrefix|enableVersioning|\bcmd:|Client(Proxy|Kafka|RMQ|Nats)

(decorator (call_expression function: (identifier) @controller)
  (#match? @controller "^(?!Api)\\w*Controller$") (#set! path "path 0"))
(decorator (call_expression function: (identifier) @action)
  (#any-of? @action "Get" "Post" "Put" "Patch" "Delete" "Head" "Options" "All") (#set! path "0"))
(decorator (call_expression function: (identifier) @action) (#eq? @action "Sse") (#set! path "0") (#set! verb "GET"))
(decorator (call_expression function: (identifier) @option)
  (#any-of? @option "ApiOkResponse" "ApiCreatedResponse") (#set! returns "type"))

(call_expression function: (member_expression property: (_) @base)
  (#eq? @base "setGlobalPrefix") (#set! role "global") (#set! path "0") (#set! exclude "exclude"))
(call_expression function: (member_expression property: (_) @base) arguments: (_) @_arguments
  (#eq? @base "enableVersioning") (#not-match? @_arguments "HEADER|MEDIA_TYPE|CUSTOM")
  (#set! role "version") (#set! path "defaultVersion"))
(decorator (call_expression function: (identifier) @base arguments: (_) @_arguments)
  (#any-of? @base "Controller" "Version") (#match? @_arguments "NEUTRAL") (#set! role "version"))
(decorator (call_expression function: (identifier) @base arguments: (arguments (object) @_options))
  (#eq? @base "Controller") (#match? @_options "version") (#set! role "version") (#set! path "version"))
(decorator (call_expression function: (identifier) @base) (#eq? @base "Version") (#set! role "version") (#set! path "0"))

(member_expression property: (_) @publishes
  (#eq? @publishes "emit") (#set! receiver "Client(Proxy|Kafka|RMQ|Nats|Redis|TCP|Mqtt)") (#set! name "cmd 0"))
(member_expression property: (_) @publishes
  (#eq? @publishes "send") (#set! receiver "Client(Proxy|Kafka|RMQ|Nats|Redis|TCP|Mqtt)")
  (#set! kind "request") (#set! name "cmd 0"))
(decorator (call_expression function: (identifier) @consumes)
  (#any-of? @consumes "EventPattern" "MessagePattern") (#set! name "cmd 0"))
((object (pair key: (_) @_key value: (_) @name)) @declaration (#eq? @_key "cmd"))
(decorator (call_expression function: (identifier) @consumes)
  (#any-of? @consumes "Cron" "Interval") (#set! kind "periodic task") (#set! function))
(call_expression function: (member_expression property: (_) @client) arguments: (arguments . (_) @label)
  (#eq? @client "getService") (#set! name "0") (#set! service "(?:\\w+\\.)*(\\w+?)(?:_NAME)?"))
(decorator (call_expression function: (identifier) @server arguments: (arguments . (_) @label))
  (#match? @server "^Grpc\\w*Method$") (#set! class) (#set! name "0") (#set! service "(?:\\w+\\.)*(\\w+?)(?:_NAME)?"))
(decorator (call_expression function: [(identifier) @server (member_expression property: (_) @server)])
  (#match? @server "ControllerMethods$") (#set! service "(?:\\w+\\.)*(\\w+)ControllerMethods"))

(decorator (call_expression function: (identifier) @_mark arguments: (arguments (identifier) @use))
  (#any-of? @_mark "UseGuards" "UseInterceptors"))
(pair key: (_) @_key value: [(identifier) @use (array (identifier) @use)]
  (#any-of? @_key "useClass" "providers" "controllers"))
