; NATS, Redis and MQTT.
; if: NATS|Mqtt|ISubscriber|GetSubscriber
(member_access_expression name: (identifier) @publishes
  (#any-of? @publishes "Publish" "PublishAsync") (#set! least "2") (#set! name "subject 0"))
(member_access_expression name: [(identifier) @consumes (generic_name (identifier) @consumes)]
  (#any-of? @consumes "Subscribe" "SubscribeAsync") (#set! name "subject 0"))
