graphplace_stage(memory
  SOURCES balance.cc branches.cc capacities.cc buffer_rules.cc containers.cc datasets.cc
          einsum_scratch.cc executor.cc findings.cc given_sizes.cc gpu_scratch.cc kernels.cc
          ledger.cc max_batch.cc memory.cc placed_graph.cc replicas.cc resources.cc schedule.cc
          scopes.cc scratch.cc step_memory.cc tensor_sizes.cc unknowns.cc variables.cc wiring.cc
  USES placer shapes)
