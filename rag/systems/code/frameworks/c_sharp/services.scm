; The types that the container is asked to make.
; if: \.Add\w+<
(generic_name (identifier) @_adds (type_argument_list [(identifier) @use (generic_name (identifier) @use)] .)
  (#any-of? @_adds "AddScoped" "AddSingleton" "AddTransient" "AddHostedService" "AddHttpClient" "AddConsumer"))
