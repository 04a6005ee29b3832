target_sources(graphplace_report
  PRIVATE annotations.cc csv.cc dot.cc junit.cc location.cc markdown.cc sarif.cc)
set_source_files_properties(sarif.cc TARGET_DIRECTORY graphplace_report PROPERTIES
  COMPILE_DEFINITIONS "GRAPHPLACE_VERSION=\"${PROJECT_VERSION}\"")
