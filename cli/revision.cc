#include "revision.h"

#include <fmt/core.h>

#include <filesystem>
#include <optional>
#include <system_error>
#include <vector>

#include "graphplace/error.h"
#include "subprocess.h"

namespace graphplace::cli {
namespace {

constexpr std::string_view kLinkMode = "120000";

// What git prints; nothing if it fails. No shell sees the arguments. `name` is for messages.
std::optional<std::string> run_git(std::vector<std::string> arguments, const std::string& name) {
  arguments.insert(arguments.begin(), "git");
  try {
    Subprocess git(std::move(arguments));
    std::string output = git.read_rest();
    return git.wait() == 0 ? std::optional(std::move(output)) : std::nullopt;
  } catch (const std::system_error& error) {
    throw Error(name, fmt::format("no such file, and git cannot be run ({})", error.what()),
                "check the path, or install git to read REV:PATH");
  }
}

[[noreturn]] void explain_absence(const std::string& name, const std::string& revision,
                                  const std::string& path) {
  if (!run_git({"rev-parse", "--git-dir"}, name)) {
    throw Error(name, "no such file, and git finds no repository here that it may read",
                "check the path, or run this in a checkout of your own");
  }
  if (!revision.empty() && !run_git({"cat-file", "-e", revision + "^{tree}"}, name)) {
    throw Error(name, fmt::format("git has no revision '{}'", revision),
                "check its name, or fetch it: CI often clones only one commit");
  }
  for (const char* start : {"", "./"}) {
    if (run_git({"cat-file", "-t", fmt::format("{}:{}{}", revision, start, path)}, name) ==
        "tree\n")
      throw Error(name, "this folder is no SavedModel",
                  "name the graph in it, such as its .meta file");
  }
  throw Error(name, fmt::format("'{}' has no file or SavedModel '{}'", revision, path),
              fmt::format("`git ls-tree -r --name-only {}` lists its files; for one that is new, "
                          "name /dev/null",
                          revision));
}

}  // namespace

bool names_a_revision(const std::string& name) {
  std::error_code error;
  return name.find(':') != std::string::npos && name.find("://") == std::string::npos &&
         !name.starts_with('-') && !name.starts_with('/') && !std::filesystem::exists(name, error);
}

bool is_new_since(const std::string& name, const std::string& file) {
  namespace fs = std::filesystem;
  if (!names_a_revision(name)) return false;
  const std::string revision = name.substr(0, name.find(':')),
                    path = name.substr(revision.size() + 1);
  if (!run_git({"cat-file", "-e", revision + "^{tree}"}, name)) return false;
  std::string top = run_git({"rev-parse", "--show-toplevel"}, name).value_or("");
  if (top.ends_with('\n')) top.pop_back();
  // A misspelt path is in no revision either, and must not pass for a new one.
  std::error_code missing;
  const bool is_same = names_a_revision(file)
                           ? file.substr(file.find(':') + 1) == path
                           : fs::equivalent(path, file, missing) ||
                                 fs::equivalent(fs::path(top) / path, file, missing);
  const auto is_there = [&](const char* start) {
    return run_git({"rev-parse", "--verify", fmt::format("{}:{}{}", revision, start, path)}, name)
        .has_value();
  };
  return is_same && !is_there("") && !is_there("./");
}

std::string read_revision(const std::string& name) {
  const std::string revision = name.substr(0, name.find(':'));
  std::string path = name.substr(revision.size() + 1);
  while (path.ends_with('/')) path.pop_back();
  for (const char* start : {"", "./"}) {
    for (const char* inside : {"", "/saved_model.pb", "/saved_model.pbtxt", "/model.json"}) {
      const std::string object = fmt::format("{}:{}{}{}", revision, start, path, inside);
      if (run_git({"cat-file", "-t", object}, name) != "blob\n") continue;
      // With the filters of a checkout, so that Git LFS gives the file and not its pointer. They
      // go by a path from the top, which git does not work out for "./".
      const bool is_relative = *start != '\0' || path.starts_with("./") || path.starts_with("../");
      std::string prefix =
          is_relative ? run_git({"rev-parse", "--show-prefix"}, name).value_or("") : "";
      if (prefix.ends_with('\n')) prefix.pop_back();
      const std::string whole = std::filesystem::path(prefix + path + inside).lexically_normal();
      auto content = run_git({"cat-file", "--filters", "--path=" + whole, object}, name);
      const auto entry = run_git({"ls-tree", "--full-tree", revision, "--", whole}, name);
      if (content && entry.value_or("").starts_with(kLinkMode))
        throw Error(name, fmt::format("this is a link to '{}'", *content), "name that file");
      if (content) return std::move(*content);
      throw Error(name, "git cannot give its content",
                  fmt::format("see what `git cat-file --filters {}` says", object));
    }
  }
  explain_absence(name, revision, path);
}

}  // namespace graphplace::cli
