graphplace_stage(plan
  SOURCES device_functions.cc plan.cc plan_warnings.cc requests.cc selector.cc
  USES graph)
