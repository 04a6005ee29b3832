#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace graphplace {

std::string to_base64(std::string_view bytes);

// Takes either alphabet, padded or not. Nothing if no encoder would have written `text`.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace graphplace
