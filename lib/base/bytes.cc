#include "base/bytes.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/error.h"

namespace graphplace {
namespace {

[[noreturn]] void cannot_read(const std::string& path, int error) {
  if (error == ENOENT) throw Error(path, "no such file", "check the path");
  throw Error(path, fmt::format("cannot be read ({})", std::strerror(error)),
              "name a file that you may read");
}

// The last four bytes of whole gzip data give its size; those of truncated data give noise.
size_t likely_size(std::string_view compressed) {
  constexpr size_t kUsualBestRatio = 100;
  uint32_t stated = 0;
  if (compressed.size() >= sizeof stated) {
    std::memcpy(&stated, compressed.data() + compressed.size() - sizeof stated, sizeof stated);
  }
  return std::min<size_t>(stated, compressed.size() * kUsualBestRatio);
}

struct CloseUnlessStdin {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};

}  // namespace

Bytes::Bytes(std::string owned) {
  auto text = std::make_shared<const std::string>(std::move(owned));
  view_ = *text;
  owner_ = std::move(text);
}

Bytes Bytes::read(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseUnlessStdin> file(
      path == "-" ? stdin : std::fopen(path.c_str(), "rb"));
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) cannot_read(path, errno);

  const auto size = static_cast<size_t>(status.st_size);
  if (S_ISREG(status.st_mode) && size > 0) {
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
    if (start != MAP_FAILED) {
      Bytes bytes;
      bytes.owner_ = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); });
      bytes.view_ = {static_cast<const char*>(start), size};
      return bytes;
    }
  }
  if (S_ISCHR(status.st_mode) && path != "-") {
    throw Error(path, "is a device, not a file", "name a file, or a pipe");
  }
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    content.append(block.data(), count);
  }
  if (std::ferror(file.get())) cannot_read(path, errno);
  return Bytes(std::move(content));
}

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gunzip(std::string_view compressed, const std::string& path) {
  z_stream stream{};
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);

  std::string content;
  content.reserve(likely_size(compressed));
  std::string_view rest = compressed;
  std::array<char, 1 << 16> block{};
  while (true) {
    const auto offered = static_cast<uInt>(std::min<size_t>(rest.size(), UINT_MAX));
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(rest.data()));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(offered - stream.avail_in);
    content.append(block.data(), block.size() - stream.avail_out);
    if (status == Z_STREAM_END) {
      if (!is_gzip(rest)) return Bytes(std::move(content));
      inflateReset(&stream);
    } else if (status != Z_OK) {
      throw Error(fmt::format("{}, byte {}", path, compressed.size() - rest.size()),
                  status == Z_BUF_ERROR ? "the file is truncated: its gzip data ends early"
                                        : "the gzip data is damaged",
                  "copy or download the file again");
    }
  }
}

}  // namespace graphplace
