set(rule_families array container index math nn parsing slicing sparse state)
list(TRANSFORM rule_families APPEND _rules.cc)

# The driver, and what the rules share.
graphplace_stage(shapes
  SOURCES ${rule_families} context.cc families.cc inference.cc input_shapes.cc review.cc window.cc
  USES catalog)
