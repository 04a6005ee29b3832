#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graphplace {

// One step of a chain of nodes that must share a device.
struct Link {
  std::string from, to;
  std::string kind;      // "reference" or "colocation".
  bool forwards = true;  // Whether `from` feeds `to`, or names it with loc:@.
};

// A change that was tried, and removed the error: soft placement, a plan or a cluster.
struct Remedy {
  bool soft = false;
  std::string plan;         // JSON: rules to go before the plan's own.
  std::string cluster;      // JSON: a whole cluster file.
  std::optional<int> gpus;  // If --gpus can say the same as `cluster`.
  std::string text;
};

// A finding or a warning about a graph that could be read. `code` and `cause` are stable; the
// words are not.
struct Diagnostic {
  std::string code;
  std::vector<std::string> nodes;
  std::string message;
  std::string fix;
  std::string cause;  // Tells the kinds of one code apart.
  std::vector<Link> chain;
  std::vector<Remedy> remedies;
  std::string advice;   // A fix beside the remedies that only the user can complete.
  std::string subject;  // What it is about, if that is not its nodes: a device, say.
  std::string place;    // Of the plan's rule behind it, as JsonValue::place() gives it.
  std::optional<int64_t> excess_bytes;  // How far a step is over what its device can give.
};

// Any error makes the exit status 1.
struct Diagnostics {
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> warnings;

  void append(const Diagnostics& other) {
    errors.insert(errors.end(), other.errors.begin(), other.errors.end());
    warnings.insert(warnings.end(), other.warnings.begin(), other.warnings.end());
  }
  friend Diagnostics operator+(Diagnostics first, const Diagnostics& second) {
    first.append(second);
    return first;
  }
};

}  // namespace graphplace
