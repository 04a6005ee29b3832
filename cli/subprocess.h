#pragma once

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace graphplace::cli {

// A program that runs with no input, and whose output we read. No shell sees its arguments.
class Subprocess {
 public:
  // Its standard error goes to the file at `log`. Throws std::system_error.
  explicit Subprocess(std::vector<std::string> arguments, const std::string& log = "/dev/null");
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { wait(); }

  // Nothing at the end of its output.
  std::optional<std::string> read_line();
  std::string read_rest();
  // As waitpid gives it, so 0 for success.
  int wait();

 private:
  std::FILE* output_ = nullptr;
  pid_t child_ = 0;
  int status_ = 0;
};

}  // namespace graphplace::cli
