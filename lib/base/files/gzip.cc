#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <functional>
#include <memory>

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

// To count a bomb's bytes up to the limit would take many seconds.
void check_size(size_t produced, size_t consumed, size_t size, const std::string& path) {
  const bool is_past = produced > kLargestUnpacked;
  if (!is_past && (produced < kSample || produced / kUsualBestRatio < consumed)) return;
  const size_t ratio = produced / consumed;
  if (!is_past && ratio * size <= kLargestUnpacked) return;
  throw Error(
      path,
      fmt::format("{} more than the limit of {}",
                  is_past ? "it unpacks to"
                          : fmt::format("at {} bytes for each one, it would unpack to", ratio),
                  format_bytes(kLargestUnpacked)),
      "if you trust it, unpack it with gunzip and name the result, which has no limit");
}

// Hands the content of all members to `take`, block by block, for as long as that returns true.
// It is also told how many compressed bytes have been read.
void inflate_members(std::string_view compressed, const std::string& path,
                     const std::function<bool(std::string_view block, size_t consumed)>& take) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ends_stream(&stream, inflateEnd);
  std::array<char, 1 << 16> block;
  for (size_t consumed = 0, produced = 0;;) {
    const auto offered =
        static_cast<uInt>(std::min<size_t>(compressed.size() - consumed, UINT_MAX));
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data() + consumed));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    consumed += offered - stream.avail_in;
    if (status != Z_OK && status != Z_STREAM_END) {
      throw Error(fmt::format("{}, byte {}", path, consumed),
                  status == Z_BUF_ERROR ? "the file is truncated: its gzip data ends early"
                                        : "the gzip data is damaged",
                  "copy or download the file again");
    }
    const std::string_view content(block.data(), block.size() - stream.avail_out);
    check_size(produced += content.size(), consumed, compressed.size(), path);
    if (!take(content, consumed)) return;
    if (status != Z_STREAM_END) continue;
    if (!is_gzip(compressed.substr(consumed))) return;
    inflateReset(&stream);
  }
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gunzip(std::string_view compressed, const std::string& path) {
  // A bomb is refused before any of it is kept. Other data shows within megabytes that it is none.
  constexpr size_t kBestRatioOfDeflate = 1032;
  size_t sampled = 0;
  const auto sample = [&](std::string_view block, size_t consumed) {
    return (sampled += block.size()) < kSample && consumed < kSample / kUsualBestRatio;
  };
  if (compressed.size() > kLargestUnpacked / kBestRatioOfDeflate)
    inflate_members(compressed, path, sample);
  std::string content;
  content.reserve(likely_size(compressed));
  inflate_members(compressed, path, [&](std::string_view block, size_t) {
    content += block;
    return true;
  });
  return Bytes(std::move(content));
}

}  // namespace graphplace
