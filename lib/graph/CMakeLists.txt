graphplace_stage(graph
  SOURCES attr.cc device_spec.cc dtype.cc function.cc graph.cc graph_builder.cc growth.cc loops.cc
          model.cc node_set.cc other_work.cc shape.cc steps.cc training.cc
  USES base)
