#include "base/files/bytes.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/files/input_file.h"
#include "base/files/interrupts.h"
#include "base/quantities.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

[[noreturn]] void cannot_read(const std::string& path, int error) {
  if (error == ENOENT) throw Error(path, "no such file", "check the path");
  throw Error(path, fmt::format("cannot be read ({})", std::strerror(error)),
              "name a file that you may read");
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
      bytes.view_ = {static_cast<const char*>(start), size};
      bytes.owner_ = std::shared_ptr<void>(start, [view = bytes.view_](void* mapped) {
        unlist_mapping(view);
        munmap(mapped, view.size());
      });
      list_mapping(bytes.view_, path);
      return bytes;
    }
  }
  if (S_ISCHR(status.st_mode) && path != "-") {
    throw Error(path, "is a device, not a file", "name a file, or a pipe");
  }
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (content.size() + count > kLargestUnpacked) {
      throw Error(path, fmt::format("a pipe may give at most {}", format_bytes(kLargestUnpacked)),
                  "save it as a file, which has no limit, and name that");
    }
    content.append(block.data(), count);
  }
  if (std::ferror(file.get())) cannot_read(path, errno);
  return Bytes(std::move(content));
}

}  // namespace graphplace
