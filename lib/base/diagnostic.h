#pragma once

#include <string>
#include <vector>

namespace graphplace {

// A finding or a warning about a graph that could be read. `code` is stable; the words are not.
struct Diagnostic {
  std::string code;
  std::vector<std::string> nodes;
  std::string message;
  std::string fix;
};

// Any error makes the exit status 1.
struct Diagnostics {
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> warnings;

  void append(const Diagnostics& other) {
    errors.insert(errors.end(), other.errors.begin(), other.errors.end());
    warnings.insert(warnings.end(), other.warnings.begin(), other.warnings.end());
  }
};

}  // namespace graphplace
