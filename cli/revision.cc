#include "revision.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <vector>

#include "graphplace/error.h"

namespace graphplace::cli {
namespace {

constexpr std::string_view kLinkMode = "120000";

std::string read_to_end(int descriptor) {
  std::string content;
  std::array<char, 1 << 16> block{};
  for (ssize_t count = 0; (count = read(descriptor, block.data(), block.size())) != 0;) {
    if (count < 0 && errno != EINTR) break;
    if (count > 0) content.append(block.data(), count);
  }
  return content;
}

// What git prints; nothing if it fails. No shell sees the arguments. `name` is for messages.
std::optional<std::string> run_git(std::vector<std::string> arguments, const std::string& name) {
  arguments.insert(arguments.begin(), "git");
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Error(name, fmt::format("no pipe to git ({})", std::strerror(errno)), "try again");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, "git", &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output = error == 0 ? read_to_end(ends[0]) : "";
  close(ends[0]);
  if (error != 0) {
    throw Error(name, fmt::format("no such file, and git cannot be run ({})", std::strerror(error)),
                "check the path, or install git to read REV:PATH");
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 ? std::optional(std::move(output)) : std::nullopt;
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
