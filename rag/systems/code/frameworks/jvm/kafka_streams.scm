; if: kafka\.streams
((identifier) @consumes (#any-of? @consumes "stream" "table" "globalTable") (#set! receiver "builder") (#set! name "0"))
((identifier) @publishes (#eq? @publishes "to") (#set! name "0"))
