#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "tensorflow/formats/encodings/messages.h"
#include "tensorflow/formats/format.h"

// Between the wire format and text or JSON. Failures throw Error, which names `file`.
namespace graphplace::tf {

struct TextMessage {
  std::string encoded;
  std::vector<Diagnostic> warnings;
};
TextMessage read_text_message(std::string_view text, const google::protobuf::Descriptor& type,
                              const std::string& file, Unknown unknown = Unknown::refuse);

// Refuses a message with anything that the encoding would lose, and names it. Given `dropped`, it
// leaves such things out and lists them there.
std::string from_wire(std::string_view encoded, Format format, const std::string& file,
                      std::vector<std::string>* dropped = nullptr);

}  // namespace graphplace::tf
