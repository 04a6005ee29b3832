#include "base/files/output_file.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/files/interrupts.h"
#include "graphplace/error.h"

namespace graphplace {
namespace fs = std::filesystem;
namespace {

// Absolute, and without the links that exist.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : result;
}

// Not by the process's number, which repeats in containers: a killed run may have left its own.
fs::path hidden_twin(const fs::path& path) {
  // std::random_device would need glibc 2.36, and so rule out Ubuntu 22.04.
  auto number = static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
  [[maybe_unused]] const int failed = getentropy(&number, sizeof number);  // The time then does.
  return path.parent_path() / fmt::format(".graphplace-{:016x}.partial", number);
}

// Weights view a mapped file, and the kernel would otherwise stop its copy every few pages.
void map_ahead([[maybe_unused]] std::string_view bytes) {
#ifdef MADV_POPULATE_READ
  constexpr size_t kLarge = 1 << 20, kPage = 4 << 10;
  if (bytes.size() < kLarge) return;
  const size_t offset = reinterpret_cast<uintptr_t>(bytes.data()) % kPage;
  madvise(const_cast<char*>(bytes.data()) - offset, bytes.size() + offset, MADV_POPULATE_READ);
#endif
}

}  // namespace

OutputFile::OutputFile(const std::string& path, std::string shown)
    : path_(std::move(shown)), target_(resolved(path)) {
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (!exists || S_ISREG(existing.st_mode)) {
    temporary_ = hidden_twin(target_);
  }
  // "T" turns compression off, and leaves zlib's buffering.
  const std::string mode = path_.ends_with(".gz") ? "wb" : "wbT";
  if (temporary_.empty()) {
    file_ = gzopen(path.c_str(), mode.c_str());
    if (file_ == nullptr) fail(errno);
  } else {
    const InterruptsHeld held;
    file_ = gzopen(temporary_.c_str(), (mode + "x").c_str());
    if (file_ == nullptr) fail(errno);
    list_partial(temporary_);
  }
  if (exists && !temporary_.empty()) chmod(temporary_.c_str(), existing.st_mode & ACCESSPERMS);
  gzbuffer(file_, 1 << 18);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) gzclose(file_);
  if (temporary_.empty()) return;
  std::remove(temporary_.c_str());
  unlist_partial(temporary_);
}

void OutputFile::write(std::string_view bytes) {
  map_ahead(bytes);
  if (gzfwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail(errno);
}

void OutputFile::close() {
  if (file_ != nullptr && gzclose(std::exchange(file_, nullptr)) != Z_OK) fail(errno);
}

void OutputFile::commit() {
  close();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  unlist_partial(std::exchange(temporary_, {}));
}

void OutputFile::fail(int error) const {
  // The kernel met the end of a mapped file.
  if (error == EFAULT) {
    throw Error(path_, "cannot be written, as an input was cut short while it was being read",
                "run again once nothing is writing the input");
  }
  throw Error(path_, fmt::format("cannot be written ({})", std::strerror(error)),
              error == ENOENT   ? "create its folder first"
              : error == EISDIR ? "name a file, not a folder"
                                : "choose a place with room that you may write to");
}

void refuse_to_overwrite(const std::string& output, const std::vector<std::string>& inputs) {
  const fs::path target = resolved(output);
  for (fs::path path = target; path.has_relative_path(); path = path.parent_path()) {
    for (const std::string& input : inputs) {
      std::error_code missing;
      if (fs::equivalent(path, input, missing)) {
        throw Error(output,
                    fmt::format("{} the input {}", path == target ? "is" : "lies inside", input),
                    "choose another output");
      }
    }
  }
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)), inside_(resolved(path_)) {
  if (!inside_.has_filename()) inside_ = inside_.parent_path();
  fs::path existing = inside_;
  std::error_code error;
  while (existing.has_relative_path() && !fs::exists(existing, error)) {
    first_new_ = existing;
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, error)) {
    throw Error(path_, fmt::format("{} is not a folder", existing.string()),
                "name a folder, new or existing");
  }
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    throw Error(path_, fmt::format("cannot be written ({})", std::strerror(errno)),
                "choose a folder that you may write to");
  }
  if (first_new_.empty()) return;
  staging_ = hidden_twin(first_new_);
  inside_ = (staging_ / inside_.lexically_relative(first_new_)).lexically_normal();
}

OutputFolder::~OutputFolder() {
  files_.clear();
  for (; !made_folders_.empty(); made_folders_.pop_back()) {
    rmdir(made_folders_.back().c_str());
    unlist_partial(made_folders_.back());
  }
  std::error_code gone;
  if (!staging_.empty()) fs::remove_all(staging_, gone);
}

std::string OutputFolder::path_of(const std::string& name) const { return fs::path(path_) / name; }

void OutputFolder::require_plain(const std::string& name) const {
  fs::path inner;
  for (const fs::path& part : fs::path(name)) {
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(inside_ / (inner /= part), missing);
    if (!fs::is_symlink(status) && !fs::is_other(status)) continue;
    throw Error(path_of(inner),
                fs::is_symlink(status) ? "is a link, and nothing is written or deleted through one"
                                       : "is a pipe or a device",
                "remove it, or write to a new folder");
  }
}

void OutputFolder::require_file(const std::string& name) const {
  require_plain(name);
  // Found only at commit(), this would leave the other files replaced.
  if (std::error_code missing; fs::is_directory(inside_ / name, missing))
    throw Error(path_of(name), "is a folder", "remove it, or write to a new folder");
}

void OutputFolder::drop(const std::string& name) {
  require_file(name);
  dropped_.push_back(name);
}

void OutputFolder::add_folder(const std::string& name) {
  require_plain(name);
  fs::path folder;
  for (const fs::path& part : inside_ / name) {
    // If this fails, opening a file says why.
    std::error_code error;
    const InterruptsHeld held;
    if (fs::create_directory(folder /= part, error))
      list_partial(made_folders_.emplace_back(folder));
  }
}

OutputFile& OutputFolder::add(const std::string& name) {
  if (!files_.empty()) files_.back().close();
  require_file(name);
  add_folder(fs::path(name).parent_path());
  return files_.emplace_back(inside_ / name, path_of(name));
}

void OutputFolder::commit() {
  if (!files_.empty()) files_.back().close();
  const auto check = [&](const std::string& path, const std::error_code& error) {
    if (!error) return;
    throw Error(path, fmt::format("cannot be replaced ({})", error.message()),
                "remove it, or write to a new folder");
  };
  const InterruptsHeld held;
  std::error_code error;
  for (const std::string& name : dropped_) {
    fs::remove(inside_ / name, error);
    check(path_of(name), error);
  }
  for (OutputFile& file : files_) file.commit();
  if (!staging_.empty()) fs::rename(staging_, first_new_, error);
  check(path_, error);
  for (const fs::path& folder : made_folders_) unlist_partial(folder);
  made_folders_.clear();
}

}  // namespace graphplace
