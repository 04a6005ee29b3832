#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/formats/format.h"

// Between the wire format and text or JSON. Failures throw Error, which names `file`.
namespace graphplace {

struct MessageLayout;
const MessageLayout& layout_of(Container container);

std::string to_wire(std::string_view content, Format format, const std::string& file);

// What to do with a field that the shipped layouts do not name.
enum class Unknown : uint8_t { refuse, drop };

// The part of a RunMetadata or a StepStats that schemas/proto/graphplace/step_profile.proto names.
std::string profile_to_wire(std::string_view content, Encoding encoding, const std::string& file);

// Refuses a message with anything that the encoding would lose, and names it. Given `dropped`, it
// leaves such things out and lists them there.
std::string from_wire(std::string_view encoded, Format format, const std::string& file,
                      std::vector<std::string>* dropped = nullptr);

}  // namespace graphplace
