; Bull and BullMQ.
; if: ["'/]bull(mq)?["']
([(new_expression constructor: (identifier) @publishes) (decorator (call_expression function: (identifier) @publishes))]
  (#any-of? @publishes "Queue" "Bull" "InjectQueue") (#set! kind "queue") (#set! name "0"))
([(new_expression constructor: (identifier) @consumes) (decorator (call_expression function: (identifier) @consumes))]
  (#any-of? @consumes "Worker" "Processor") (#set! kind "queue") (#set! name "0"))
(call_expression function: (member_expression property: (_) @consumes)
  (#eq? @consumes "process") (#set! kind "queue") (#set! name "receiver"))
(new_expression constructor: (identifier) @declaration (#any-of? @declaration "Queue" "Bull") (#set! name "0"))
