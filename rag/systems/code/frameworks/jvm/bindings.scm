; Spring Cloud Stream's annotations name a binding, which is its own topic unless a setting gives it another.
; The built-in bindings of `Sink`, `Source` and `Processor` are read from the settings alone.
; if: cloud\.stream\.(annotation|messaging)
((identifier) @consumes
  (#any-of? @consumes "Input" "StreamListener") (#set! name "value target 0")
  (#set! of "value target 0") (#set! receiver "^(?!(Sink|Processor)\\.).")
  (#set! format "${spring.cloud.stream.bindings.{}.destination:{}}"))
((identifier) @publishes
  (#any-of? @publishes "Output" "SendTo") (#set! name "value 0")
  (#set! of "value 0") (#set! receiver "^(?!(Source|Processor)\\.).")
  (#set! format "${spring.cloud.stream.bindings.{}.destination:{}}"))
