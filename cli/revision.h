#pragma once

#include <string>

// Files as git holds them, named REV:PATH.
namespace graphplace::cli {

// Whether the name has that form, and is not that of a file.
bool names_a_revision(const std::string& name);

// Whether `name` is REV:PATH for this file, which that revision does not have yet.
bool is_new_since(const std::string& name, const std::string& file);

// PATH is from the top of the repository, or else from the working folder. For a folder, this gives
// the SavedModel or TensorFlow.js model in it. Throws Error.
std::string read_revision(const std::string& name);

}  // namespace graphplace::cli
