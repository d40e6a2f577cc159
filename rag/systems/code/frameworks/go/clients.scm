; if: ["`]/[a-z]|%[sv]/[a-z]|://|(Client|Server)\(|http\.(Get|Post|NewRequest|Client)|httputil|resty
(call_expression function: (selector_expression field: (_) @request)
  (#any-of? @request "Get" "Post" "Put" "Patch" "Delete" "PostForm" "GET" "POST" "PUT" "PATCH" "DELETE") (#set! url "0"))
(call_expression function: (selector_expression field: (_) @request)
  (#any-of? @request "NewRequest" "NewRequestWithContext") (#set! url "1"))
(call_expression function: [(identifier) @client (selector_expression field: (_) @client)]
  arguments: (argument_list . (_) .)
  (#match? @client "^New\\w+Client$") (#set! service "(?:\\w+\\.)?New(\\w+)Client"))
([(selector_expression) (qualified_type)] @requester
  (#match? @requester "^(http\\.(Client|Get|Post|NewRequest\\w*)|httputil\\.\\w*Proxy|resty\\.New)$"))
(call_expression function: [(identifier) @server (selector_expression field: (_) @server)]
  (#match? @server "^Register\\w+Server$") (#set! service "(?:\\w+\\.)?Register(\\w+?)(?:Handler)?Server"))
