#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "subprocess.h"

namespace graphplace::cli {

Subprocess::Subprocess(std::vector<std::string> arguments, const std::string& log) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY, 0);
  const int error = posix_spawnp(&child_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw std::system_error(error, std::generic_category());
  }
  output_ = fdopen(ends[0], "r");
}

std::optional<std::string> Subprocess::read_line() {
  std::string line;
  for (int c = 0; (c = std::getc(output_)) != EOF; line += static_cast<char>(c)) {
    if (c == '\n') return line;
  }
  return std::nullopt;
}

std::string Subprocess::read_rest() {
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), output_))
    content.append(block.data(), count);
  return content;
}

int Subprocess::wait() {
  if (output_ == nullptr) return status_;
  std::fclose(std::exchange(output_, nullptr));
  while (waitpid(child_, &status_, 0) < 0 && errno == EINTR) {
  }
  return status_;
}

}  // namespace graphplace::cli
