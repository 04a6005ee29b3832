#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace graphplace {

// The job cannot be done: bad usage, unreadable input, a missing back end. Exit status 2.
class Error : public std::runtime_error {
 public:
  // `place` is a file or flag, with a line or node if there is one.
  Error(const std::string& place, const std::string& cause, std::string fix)
      : std::runtime_error(place.empty() ? cause : place + ": " + cause), fix_(std::move(fix)) {}

  const std::string& fix() const { return fix_; }

 private:
  std::string fix_;
};

}  // namespace graphplace
