#include "base/output_file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace graphplace {
namespace fs = std::filesystem;
namespace {

// Absolute, and without the links that exist.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : result;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(resolved(path_)) {
  struct stat existing {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (!exists || S_ISREG(existing.st_mode)) {
    temporary_ = target_.parent_path() /
                 fmt::format(".{}.{}.partial", target_.filename().string(), getpid());
  }
  // "T" turns compression off, and leaves zlib's buffering.
  const std::string mode = path_.ends_with(".gz") ? "wb" : "wbT";
  file_ = temporary_.empty() ? gzopen(path_.c_str(), mode.c_str())
                             : gzopen(temporary_.c_str(), (mode + "x").c_str());
  if (file_ == nullptr) fail(errno);
  if (exists && !temporary_.empty()) chmod(temporary_.c_str(), existing.st_mode & ACCESSPERMS);
  gzbuffer(file_, 1 << 18);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) gzclose(file_);
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (gzfwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail(errno);
}

void OutputFile::close() {
  if (file_ != nullptr && gzclose(std::exchange(file_, nullptr)) != Z_OK) fail(errno);
}

void OutputFile::commit() {
  close();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int error) const {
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

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  fs::path existing = resolved(path_);
  std::error_code error;
  while (existing.has_relative_path() && !fs::exists(existing, error)) {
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
}

OutputFolder::~OutputFolder() {
  files_.clear();
  for (; !made_folders_.empty(); made_folders_.pop_back()) rmdir(made_folders_.back().c_str());
}

std::string OutputFolder::path_of(const std::string& name) const { return fs::path(path_) / name; }

OutputFile& OutputFolder::add(const std::string& name) {
  if (!files_.empty()) files_.back().close();
  fs::path folder;
  for (const fs::path& part : fs::path(path_of(name)).parent_path()) {
    // If this fails, opening the file says why.
    std::error_code error;
    if (fs::create_directory(folder /= part, error)) made_folders_.push_back(folder);
  }
  return files_.emplace_back(path_of(name));
}

void OutputFolder::commit() {
  if (!files_.empty()) files_.back().close();
  for (OutputFile& file : files_) file.commit();
  made_folders_.clear();
}

}  // namespace graphplace
