; Spring's router functions. java/ has the forms that Kotlin does not use.
; if: springframework\.web\.(reactive\.function\.server|servlet\.function)
((identifier) @route
  (#any-of? @route "GET" "POST" "PUT" "PATCH" "DELETE" "HEAD" "OPTIONS") (#set! least "2")
  (#set! trust "always") (#set! path "0") (#set! handler "-1"))
((identifier) @nest (#eq? @nest "path") (#set! least "2") (#set! path "0") (#set! body "-1"))
((identifier) @nest (#eq? @nest "nest") (#set! receiver "^\"") (#set! path "receiver") (#set! body "-1"))
