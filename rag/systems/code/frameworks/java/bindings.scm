; A binding with no name is called like its method.
; if: cloud\.stream\.annotation
(marker_annotation name: (_) @consumes (#eq? @consumes "Input") (#set! function)
  (#set! format "${spring.cloud.stream.bindings.{}.destination:{}}"))
(marker_annotation name: (_) @publishes (#eq? @publishes "Output") (#set! function)
  (#set! format "${spring.cloud.stream.bindings.{}.destination:{}}"))
