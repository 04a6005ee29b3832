graphplace_stage(base
  SOURCES base64.cc bytes.cc gzip.cc input_file.cc interrupts.cc json_cursor.cc json_parser.cc
          json_value.cc json_writer.cc literals.cc output_file.cc quantities.cc text.cc wire.cc
  PRIVATE ZLIB::ZLIB)
