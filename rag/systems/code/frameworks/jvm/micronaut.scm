; if: io\.micronaut\.http
((identifier) @controller (#eq? @controller "Client") (#set! client))
((identifier) @host (#eq? @host "Client") (#set! name "id value 0"))
((identifier) @controller (#eq? @controller "Controller") (#set! path "value 0"))
((identifier) @action
  (#any-of? @action "Get" "Post" "Put" "Patch" "Delete" "Head" "Options") (#set! path "value uri uris 0"))
