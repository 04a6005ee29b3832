graphplace_stage(cost SOURCES contraction.cc node_cost.cc USES memory)
