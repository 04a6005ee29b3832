graphplace_stage(inspect
  SOURCES concrete_functions.cc inventory.cc meta_graph_summary.cc
  USES functions placer)
