graphplace_stage(report
  SOURCES check_output.cc diff_json.cc diff_sections.cc documents.cc explanation_output.cc
          findings.cc inventory_json.cc inventory_sections.cc json_report.cc memory_json.cc
          memory_sections.cc optimum_json.cc optimum_sections.cc peak_sections.cc
          placement_sections.cc replay_json.cc replay_sections.cc rewrite_output.cc
          simulation_json.cc simulation_sections.cc tensor_section.cc text_renderer.cc trace.cc
          variable_json.cc variable_sections.cc variable_totals.cc
  USES check diff inspect optimize replay)
add_subdirectory(ci)
include(page/sources.cmake)
