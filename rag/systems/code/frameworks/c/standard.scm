; The environment, and gRPC's clients in C++.
; if: getenv|NewStub
((identifier) @setting (#eq? @setting "getenv") (#set! name "0"))
((identifier) @client (#eq? @client "NewStub") (#set! service "(?:\\w+::)*(\\w+)\\.NewStub"))
