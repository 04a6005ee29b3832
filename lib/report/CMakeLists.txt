graphplace_stage(report
  SOURCES check_output.cc diff_json.cc diff_sections.cc documents.cc explanation_output.cc
          findings.cc inventory_json.cc inventory_sections.cc json_report.cc memory_json.cc
          memory_sections.cc peak_sections.cc placement_sections.cc replay_json.cc
          replay_sections.cc rewrite_output.cc tensor_section.cc text_renderer.cc
          variable_output.cc
  USES check diff inspect replay)
add_subdirectory(ci)
include(page/sources.cmake)
