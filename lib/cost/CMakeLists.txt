graphplace_stage(cost SOURCES node_cost.cc USES memory)
