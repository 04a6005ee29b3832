graphplace_stage(shapes
  SOURCES array_rules.cc context.cc inference.cc input_shapes.cc math_rules.cc nn_rules.cc
          review.cc slicing_rules.cc state_rules.cc window.cc
  USES catalog)
