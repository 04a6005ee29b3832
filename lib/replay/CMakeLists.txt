add_subdirectory(engine)
add_subdirectory(cpu)
add_subdirectory(cuda)

graphplace_stage(replay
  SOURCES baseline.cc calibrate.cc comparison.cc contention.cc kernel_errors.cc processor.cc
          replay.cc selection.cc size_text.cc totals.cc
          describe/dense_rules.cc describe/describe_node.cc describe/formula_rules.cc
          describe/node_view.cc describe/rearranging_rules.cc describe/reduction_rules.cc
          describe/row_rules.cc describe/update_rules.cc
  USES cost replay_engine)
