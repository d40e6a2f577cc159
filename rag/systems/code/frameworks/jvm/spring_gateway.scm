; if: RouteLocator
((identifier) @route (#eq? @route "path") (#set! least "1") (#set! path "0:"))
((identifier) @option (#eq? @option "uri") (#set! target "0"))
((identifier) @option (#eq? @option "method") (#set! method "0:"))
