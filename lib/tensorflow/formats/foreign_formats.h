#pragma once

#include <string>
#include <string_view>

namespace graphplace::tf {

// For content that is no graph: throws an Error that names its format and says how to get a graph
// from it, or returns if the format is not one that people mistake for a graph.
void refuse_foreign_format(std::string_view content, const std::string& file);

}  // namespace graphplace::tf
