; if: ["'}]/[a-z]|://|Stub\(|Servicer|_URL|_url|requests|httpx|ClientSession
(call function: (attribute attribute: (_) @request)
  (#any-of? @request "get" "post" "put" "patch" "delete") (#set! url "url 0"))
(call function: (attribute attribute: (_) @request) (#any-of? @request "request" "stream") (#set! url "url 1 0"))
(call function: [(identifier) @client (attribute attribute: (_) @client)]
  (#match? @client "^[A-Z]\\w*Stub$") (#set! least "1") (#set! service "(?:.*\\.)?(\\w+)Stub"))
(call function: (_) @requester (#match? @requester "^(requests|httpx)\\.|ClientSession$|^AsyncClient$"))
(call function: [(identifier) @server (attribute attribute: (_) @server)]
  (#match? @server "Servicer_to_server$") (#set! service "(?:.*\\.)?add_(\\w+)Servicer_to_server"))
