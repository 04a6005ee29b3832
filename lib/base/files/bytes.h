#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace graphplace {

// Immutable bytes, mapped from a file or owned. Copies share them, and views stay valid for as
// long as any copy lives.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string owned);

  // Maps a regular file and reads anything else. "-" is standard input. Throws Error.
  static Bytes read(const std::string& path);

  std::string_view view() const { return view_; }
  // Shares these bytes, and views only `part` of them.
  Bytes narrowed(std::string_view part) const {
    Bytes result = *this;
    result.view_ = part;
    return result;
  }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

bool is_gzip(std::string_view bytes);

// Throws Error, which names `path`.
Bytes gunzip(std::string_view compressed, const std::string& path);

}  // namespace graphplace
