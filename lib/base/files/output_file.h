#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

#include "base/files/bytes.h"

namespace graphplace {

// A file that appears whole, at commit(), or not at all. Failures throw Error.
class OutputFile {
 public:
  // Compresses if the name ends in ".gz".
  explicit OutputFile(const std::string& path) : OutputFile(path, path) {}
  // `shown` is for messages.
  OutputFile(const std::string& path, std::string shown);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  ByteSink sink() {
    return [this](std::string_view bytes) { write(bytes); };
  }

  // Ends writing, which can still fail. Close each of several files before committing any.
  void close();

  void commit();

 private:
  [[noreturn]] void fail(int error) const;

  std::string path_;
  std::filesystem::path target_;
  std::string temporary_;  // Empty for a pipe or device, which cannot be replaced.
  gzFile_s* file_ = nullptr;
};

// Files that appear together at commit(), in the order added; a new folder appears with all of
// them at once. Without commit(), nothing is left. Nothing is written or removed through a link
// inside the folder: that throws Error.
class OutputFolder {
 public:
  // Throws Error unless `path` is, or could be made as, a folder that takes new files.
  explicit OutputFolder(std::string path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  std::string path_of(const std::string& name) const;
  // Closes the file before it.
  OutputFile& add(const std::string& name);
  void add_folder(const std::string& name);
  // Removes the file at commit(), if it is there.
  void drop(const std::string& name);
  // Throws Error if `name`, or a folder on the way to it, is a link, a pipe or a device.
  void require_plain(const std::string& name) const;
  void commit();

 private:
  void require_file(const std::string& name) const;

  std::string path_;
  std::filesystem::path inside_;  // Where files are written: the folder, or its stand-in.
  std::filesystem::path first_new_, staging_;  // The outermost folder to be made, and its stand-in.
  std::vector<std::string> dropped_;
  std::vector<std::filesystem::path> made_folders_;
  std::deque<OutputFile> files_;
};

// Throws Error if `output` is one of `inputs` or lies inside one.
void refuse_to_overwrite(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace graphplace
