graphplace_stage(base
  SOURCES bytes.cc json_parser.cc json_value.cc json_writer.cc output_file.cc quantities.cc
          text.cc wire.cc
  PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
