graphplace_stage(placer
  SOURCES cluster.cc edits.cc failures.cc groups.cc host_data.cc placer.cc reasons.cc
  USES catalog formats plan)
