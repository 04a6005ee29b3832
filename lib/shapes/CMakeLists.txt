set(rule_families array collective container convolution image index layout linalg math nn parsing
  quantized random recurrent reduction scatter signal slicing sparse state string)
list(TRANSFORM rule_families APPEND _rules.cc)

# The driver, and what the rules share.
graphplace_stage(shapes
  SOURCES ${rule_families} bounds.cc captured_shapes.cc common.cc context.cc datasets.cc facts.cc
          families.cc folding.cc index_ranges.cc inference.cc input_shapes.cc loop_counters.cc
          loop_state.cc node_inference.cc real_folding.cc review.cc sparse_inputs.cc sparse_tensor.cc stated_batches.cc
          strided_slice.cc variable_shapes.cc walk.cc window.cc
  USES catalog functions)
