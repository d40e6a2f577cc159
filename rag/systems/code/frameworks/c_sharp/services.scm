; The types that the container is asked to make.
; if: \.(Add\w+|MapGrpcService)<
(generic_name (identifier) @_adds (type_argument_list [(identifier) @use (generic_name (identifier) @use) (qualified_name name: (_) @use)] .)
  (#any-of? @_adds
    "AddScoped" "AddSingleton" "AddTransient" "AddHostedService" "AddHttpClient" "AddConsumer" "MapGrpcService"))
