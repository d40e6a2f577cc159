; Spring Cloud Stream and MicroProfile name a channel, and their settings may give it another topic.
; if: StreamBridge|reactive\.messaging
((identifier) @publishes
  (#eq? @publishes "send") (#set! receiver "StreamBridge")
  (#set! name "0") (#set! format "${spring.cloud.stream.bindings.{}.destination:{}}"))
((identifier) @publishes
  (#any-of? @publishes "Outgoing" "Channel") (#set! name "value 0") (#set! format "${mp.messaging.outgoing.{}.topic:{}}"))
((identifier) @consumes
  (#eq? @consumes "Incoming") (#set! name "value 0") (#set! format "${mp.messaging.incoming.{}.topic:{}}"))
