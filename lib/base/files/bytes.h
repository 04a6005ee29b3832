#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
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

// Bytes that cannot be decoded. Attributes are decoded on demand, so any stage can throw this.
class Damaged : public std::runtime_error {
 public:
  Damaged(const char* cause, const char* at) : std::runtime_error(cause), at_(at) {}

  const char* at() const { return at_; }

 private:
  const char* at_;
};

// As messages name "-".
inline constexpr std::string_view kStandardInput = "standard input";

using ByteSink = std::function<void(std::string_view)>;

bool is_gzip(std::string_view bytes);

// Throws Error, which names `path`.
Bytes gunzip(std::string_view compressed, const std::string& path);

}  // namespace graphplace
