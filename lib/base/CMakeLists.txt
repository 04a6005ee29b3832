graphplace_stage(base
  SOURCES base64.cc bytes.cc json_parser.cc json_value.cc json_writer.cc output_file.cc
          quantities.cc text.cc wire.cc
  PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
