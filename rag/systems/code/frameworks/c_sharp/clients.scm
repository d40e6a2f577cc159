; HttpClient, Refit and gRPC.
; if: (?i:http|rest)Client|Refit|\[(Get|Post|Put|Delete)\(|Grpc|\.\w+Base\b|Url =|Client\(|Async\(\$?"
(member_access_expression name: [(identifier) @request (generic_name (identifier) @request)]
  (#match? @request "^(Get|Post|Put|Patch|Delete)(String|Stream|FromJson|AsJson)?Async$")
  (#set! receiver "client|http") (#set! url "requestUri 0") (#set! relative))
(attribute name: (identifier) @request (#any-of? @request "Get" "Post" "Put" "Patch" "Delete") (#set! url "0"))
(generic_name (identifier) @client (type_argument_list . (_) @label) (#eq? @client "AddGrpcClient"))
(object_creation_expression type: [(identifier) @client (qualified_name name: (_) @client)]
  arguments: (argument_list . (_) .)
  (#match? @client "Client$") (#set! service "(?:[\\w.]+\\.)?(?:(\\w+)\\.\\1|(\\w+Service))Client"))
((identifier) @requester (#any-of? @requester "HttpClient" "IHttpClientFactory" "AddHttpClient" "RestClient"))
(base_list (qualified_name) @server (#set! class) (#set! service "(?:[\\w.]+\\.)?(\\w+)\\.\\1Base"))
(initializer_expression (assignment_expression left: (identifier) @request right: (_) @url)
  (#any-of? @request "Url" "RequestUri"))
(object_creation_expression type: (identifier) @request
  (#any-of? @request "HttpRequestMessage" "RestRequest") (#set! url "1 0") (#set! relative))
