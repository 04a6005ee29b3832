graphplace_stage(plan
  SOURCES device_functions.cc mismatch.cc plan.cc plan_warnings.cc requests.cc selector.cc
          selector_set.cc word_finder.cc
  USES graph)
