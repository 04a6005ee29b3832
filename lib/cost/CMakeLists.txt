graphplace_stage(cost
  SOURCES cards.cc contraction.cc estimate.cc hardware.cc kernel_times.cc machine.cc
          measured_times.cc node_cost.cc replica_map.cc simulator.cc step_work.cc task_folding.cc
          task_graph.cc unroll.cc
  USES formats memory)
graphplace_embed(graphplace_cost hardware "${GRAPHPLACE_ROOT}/schemas/hardware.json")
