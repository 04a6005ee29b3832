#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

namespace graphplace::cli {

// One line on standard error, shown only on a terminal and erased when the work is done.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view title) : title_(title) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void erase() {
    if (std::exchange(is_shown_, false)) std::fputs(kEraseLine, stderr);
  }

  void show(size_t done, size_t total, std::string_view next) {
    if (!on_terminal_) return;
    is_shown_ = true;
    constexpr size_t kWidth = 24;
    fmt::print(stderr, "{}{} [{:.<{}}] {}/{} {:.30}", kEraseLine, title_,
               std::string(done * kWidth / total, '#'), kWidth, done, total, next);
  }

 private:
  static constexpr const char* kEraseLine = "\r\x1b[K";

  std::string_view title_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
};

}  // namespace graphplace::cli
