#pragma once

#include <string>

#include "base/output_file.h"
#include "formats/graph_file.h"

namespace graphplace {

// A fingerprint is a hash of the graph that lay beside it.
inline constexpr const char* kFingerprintFile = "fingerprint.pb";

// Adds the SavedModel's variables and assets to the folder, and has it drop what an earlier
// SavedModel there would leave to be mistaken for part of this one.
void carry_saved_model(const GraphFile& file, const std::string& graph_name, OutputFolder& folder);

}  // namespace graphplace
