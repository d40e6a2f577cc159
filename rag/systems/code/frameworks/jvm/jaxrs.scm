; JAX-RS, as in Quarkus, Jersey and Dropwizard.
; if: \.ws\.rs
((identifier) @controller (#eq? @controller "RegisterRestClient") (#set! client))
((identifier) @controller @option (#eq? @controller "Path") (#set! path "value 0"))
((identifier) @action (#any-of? @action "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS"))
((identifier) @base (#eq? @base "ApplicationPath") (#set! least "1") (#set! role "global") (#set! path "value 0"))
