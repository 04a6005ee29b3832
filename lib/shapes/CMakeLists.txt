set(rule_families array collective container convolution image index layout linalg math nn parsing
  quantized random recurrent reduction scatter signal slicing sparse state string)
list(TRANSFORM rule_families APPEND _rules.cc)
list(APPEND rule_families common.cc folding.cc)

# The driver, and what the rules share.
graphplace_stage(shapes
  SOURCES ${rule_families} context.cc families.cc inference.cc input_shapes.cc review.cc window.cc
  USES catalog)
