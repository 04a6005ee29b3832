graphplace_stage(memory
  SOURCES buffer_rules.cc liveness.cc memory.cc residents.cc schedule.cc scratch.cc
  USES placer shapes)
