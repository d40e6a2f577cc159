; if: Express|Application|Router|FastifyInstance|Hono
(type_annotation [(type_identifier) @router.type (nested_type_identifier name: (_) @router.type)]
  (#any-of? @router.type "Express" "Application" "IRouter" "FastifyInstance" "Hono"))
(type_annotation [(type_identifier) @router.type (nested_type_identifier name: (_) @router.type)]
  (#eq? @router.type "Router") (#set! part))
