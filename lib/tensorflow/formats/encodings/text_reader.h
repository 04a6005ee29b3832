#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "tensorflow/formats/encodings/layouts.h"
#include "tensorflow/formats/encodings/transcode.h"

namespace graphplace {

struct TextMessage {
  std::string encoded;
  std::vector<Diagnostic> warnings;
};

// Text protobuf as wire bytes. Throws Error, which names `file`.
TextMessage read_text_message(std::string_view text, const MessageLayout& layout,
                              const std::string& file, Unknown unknown = Unknown::refuse);

}  // namespace graphplace
