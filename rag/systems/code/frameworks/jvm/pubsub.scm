; NATS, Redis, MQTT, and the brokers that have no other name for it.
; if: (?i:\bnats|mqtt|redis|pubsub|kafka|amqp|rabbit|broker)
((identifier) @publishes (#eq? @publishes "publish") (#set! least "2") (#set! name "0"))
((identifier) @publishes (#eq? @publishes "convertAndSend") (#set! receiver "redis") (#set! name "0"))
((identifier) @consumes
  (#eq? @consumes "subscribe") (#set! receiver "consumer|nats|dispatcher|connection|jetstream|mqtt") (#set! name "0"))
