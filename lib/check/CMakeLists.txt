graphplace_stage(check
  SOURCES baseline.cc built_in.cc check.cc file_rules.cc import_rules.cc inquiry.cc refusals.cc
          refusals_fusions.cc refusals_values.cc refusals_windows.cc request_rules.cc
          requirements.cc rules.cc serving_rules.cc sites.cc traffic_rules.cc
          variable_rules.cc work_rules.cc
  USES cost formats)
