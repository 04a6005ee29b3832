#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "base/files/bytes.h"
#include "base/files/input_file.h"
#include "base/quantities.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

// Nodes shrink some 20 to 50 times, and weights hardly at all. Only a run of one value does better.
constexpr size_t kUsualBestRatio = 100;
// So much is unpacked before its ratio is taken to hold for the rest.
constexpr size_t kSample = size_t{128} << 20;

// The last four bytes of whole gzip data give its size; those of truncated data give noise.
size_t likely_size(std::string_view compressed) {
  uint32_t stated = 0;
  if (compressed.size() >= sizeof stated) {
    std::memcpy(&stated, compressed.data() + compressed.size() - sizeof stated, sizeof stated);
  }
  return std::min<size_t>(stated, compressed.size() * kUsualBestRatio);
}

// Gives the content of all members, block by block, and refuses too much of it.
class Inflater {
 public:
  Inflater(std::string_view compressed, const std::string& path)
      : size_(compressed.size()), rest_(compressed), path_(path) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool is_done() const { return is_done_; }
  size_t consumed() const { return size_ - rest_.size(); }
  size_t produced() const { return produced_; }

  std::string_view next() {
    const auto offered = static_cast<uInt>(std::min<size_t>(rest_.size(), UINT_MAX));
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest_.data()));
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream_.avail_out = block_.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    rest_.remove_prefix(offered - stream_.avail_in);
    if (status == Z_STREAM_END) {
      is_done_ = !is_gzip(rest_);
      inflateReset(&stream_);
    } else if (status != Z_OK) {
      throw Error(fmt::format("{}, byte {}", path_, consumed()),
                  status == Z_BUF_ERROR ? "the file is truncated: its gzip data ends early"
                                        : "the gzip data is damaged",
                  "copy or download the file again");
    }
    const std::string_view content(block_.data(), block_.size() - stream_.avail_out);
    produced_ += content.size();
    check_size();
    return content;
  }

 private:
  // To count a bomb's bytes up to the limit would take many seconds.
  void check_size() const {
    const bool is_past = produced_ > kLargestUnpacked;
    if (!is_past && (produced_ < kSample || produced_ / kUsualBestRatio < consumed())) return;
    const size_t ratio = produced_ / consumed();
    if (!is_past && ratio * size_ <= kLargestUnpacked) return;
    throw Error(
        path_,
        fmt::format("{} more than the limit of {}",
                    is_past ? "it unpacks to"
                            : fmt::format("at {} bytes for each one, it would unpack to", ratio),
                    format_bytes(kLargestUnpacked)),
        "if you trust it, unpack it with gunzip and name the result, which has no limit");
  }

  size_t size_, produced_ = 0;
  std::string_view rest_;
  const std::string& path_;
  z_stream stream_{};
  std::array<char, 1 << 16> block_;
  bool is_done_ = false;
};

// Refuses a bomb before any of it is kept. Other data shows within megabytes that it is none.
void sample(std::string_view compressed, const std::string& path) {
  constexpr size_t kBestRatioOfDeflate = 1032;
  if (compressed.size() <= kLargestUnpacked / kBestRatioOfDeflate) return;
  Inflater inflater(compressed, path);
  while (!inflater.is_done() && inflater.produced() < kSample &&
         inflater.consumed() < kSample / kUsualBestRatio) {
    inflater.next();
  }
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gunzip(std::string_view compressed, const std::string& path) {
  sample(compressed, path);
  std::string content;
  content.reserve(likely_size(compressed));
  for (Inflater inflater(compressed, path); !inflater.is_done();) content += inflater.next();
  return Bytes(std::move(content));
}

}  // namespace graphplace
