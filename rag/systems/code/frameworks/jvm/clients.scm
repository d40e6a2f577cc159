; if: ["}]/[a-z]|https?://|RestTemplate|(Web|Rest)Client|Grpc|Stub|getInstances|Eureka|forAddress
((identifier) @request
  (#match? @request "^(uri|exchange|get|post|put|delete|(get|post|patch)For\\w+|(Get|Post|Put|Patch|Delete)Exchange)$")
  (#set! url "value url 0"))
((identifier) @host
  (#any-of? @host "GrpcClient" "getInstances" "getNextServerFromEureka" "forAddress") (#set! name "value 0"))
((identifier) @client
  (#match? @client "^new\\w*Stub$|CoroutineStub$") (#set! least "1")
  (#set! service "(?:[\\w.]+\\.)?(?:(\\w+)Grpc\\.new\\w*Stub|(\\w+)CoroutineStub)"))
((identifier) @requester (#any-of? @requester "RestTemplate" "WebClient" "RestClient"))
