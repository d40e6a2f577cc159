; Spring's controllers, clients and timers.
; if: Mapping\b|Controller\b|FeignClient|Scheduled
((identifier) @controller (#any-of? @controller "FeignClient" "ReactiveFeignClient") (#set! client))
((identifier) @host (#any-of? @host "FeignClient" "ReactiveFeignClient") (#set! name "name value 0") (#set! url "url"))
((identifier) @controller (#any-of? @controller "RestController" "Controller"))
((identifier) @controller @action
  (#match? @action "^(Request|Get|Post|Put|Patch|Delete)Mapping$") (#set! path "value path 0:") (#set! method "method"))
((identifier) @consumes (#eq? @consumes "Scheduled") (#set! kind "periodic task") (#set! function))
