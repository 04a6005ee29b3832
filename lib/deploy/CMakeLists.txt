graphplace_stage(deploy
  SOURCES collections.cc draft.cc op_maker.cc partition.cc rewrite.cc
    shard_checkpoints.cc shard_graph.cc shard_layout.cc shard_rows.cc shard_values.cc
  USES formats plan shapes)
