#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/format.h"

// Between the wire format and text or JSON: all that the protobuf library is used for.
// Failures throw Error, which names `file`.
namespace graphplace {

std::string to_wire(std::string_view content, Format format, const std::string& file);

// Refuses a message with fields that text and JSON would lose.
std::string from_wire(std::string_view encoded, Format format, const std::string& file);

// The container's top-level fields, in both of JSON's spellings.
std::vector<std::string_view> field_names(Container container);

}  // namespace graphplace
