; if: ["'`}]/[a-z]|://|_URL|Url|axios|addService|HttpService|Proxy|fetch\(|(?i:credentials)
; The grammar takes `await` into the callee of `await a.get<T>(…)`, so a member is matched without its call.
([(call_expression function: (identifier) @request) (member_expression property: (_) @request)]
  (#any-of? @request "fetch" "$fetch" "axios" "ajax" "request" "got" "get" "post" "put" "patch" "delete")
  (#set! url "url 0"))
((object (pair key: (_) @_key value: (_) @url)) @request (#eq? @_key "url"))
(new_expression constructor: [(identifier) @client (member_expression property: (_) @client)]
  arguments: (arguments . (_) . (_) @_second)
  (#match? @_second "(?i)credentials"))
((identifier) @requester (#any-of? @requester "axios" "fetch" "HttpService" "createProxyMiddleware" "ClientProxyFactory"))
(call_expression function: (member_expression property: (_) @server) arguments: (arguments . (_) @label)
  (#eq? @server "addService") (#set! service "(?:.*\\.)?(\\w+?)(?:\\.service|Service)"))
