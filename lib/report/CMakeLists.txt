graphplace_stage(report
  SOURCES documents.cc html_renderer.cc json_report.cc memory_sections.cc placement_sections.cc
          replay_sections.cc tensor_section.cc text_renderer.cc
  USES replay)
