#include "base/files/interrupts.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>
#include <vector>

#include "base/text.h"

namespace graphplace {
namespace {

struct Mapping {
  std::string_view bytes;
  std::string message;
};

struct Lists {
  std::vector<std::string> partials;
  std::vector<Mapping> mappings;
};

// Any thread may get the signal, so blocking it in one is not enough. A handler that finds the
// lists busy leaves its signal to whoever has them.
std::atomic_flag is_busy;
std::atomic<int> waiting_signal;
thread_local int holds = 0;
Lists* const lists = new Lists;  // Never freed, as a signal may come while the program exits.

void remove_partials() {
  for (size_t i = lists->partials.size(); i-- > 0;) {
    const char* path = lists->partials[i].c_str();
    if (unlink(path) != 0) rmdir(path);
  }
}

// By the signal itself, so that a shell knows to stop its script.
void end_by(int signal) {
  remove_partials();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  waiting_signal = signal;
  if (!is_busy.test_and_set()) end_by(signal);
}

void on_bus_error(int signal, siginfo_t* info, void*) {
  while (holds == 0 && is_busy.test_and_set()) {
  }
  const char* address = static_cast<const char*>(info->si_addr);
  for (const auto& [bytes, message] : lists->mappings) {
    if (std::less()(address, bytes.data()) || !std::less()(address, bytes.data() + bytes.size()))
      continue;
    remove_partials();
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
    _exit(2);
  }
  end_by(signal);
}

}  // namespace

void handle_interrupts() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action {};
  sigfillset(&action.sa_mask);
  action.sa_flags = SA_RESTART;
  action.sa_handler = on_interrupt;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}) {
    // One that is ignored, as by nohup, stays so.
    struct sigaction before {};
    if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = on_bus_error;
  sigaction(SIGBUS, &action, nullptr);
}

InterruptsHeld::InterruptsHeld() {
  while (holds == 0 && is_busy.test_and_set()) std::this_thread::yield();
  ++holds;
}

InterruptsHeld::~InterruptsHeld() {
  if (--holds > 0) return;
  is_busy.clear();
  if (const int signal = waiting_signal) on_interrupt(signal);
}

void list_partial(const std::string& path) {
  const InterruptsHeld held;
  lists->partials.push_back(path);
}

void unlist_partial(const std::string& path) {
  const InterruptsHeld held;
  std::erase(lists->partials, path);
}

void list_mapping(std::string_view bytes, const std::string& path) {
  const InterruptsHeld held;
  lists->mappings.push_back(
      {bytes, fmt::format("error: {}: the file was cut short, or its disk failed, while it was "
                          "being read\n  fix: run again once nothing is writing it\n",
                          inert(path))});
}

void unlist_mapping(std::string_view bytes) {
  const InterruptsHeld held;
  std::erase_if(lists->mappings,
                [&](const Mapping& mapping) { return mapping.bytes.data() == bytes.data(); });
}

}  // namespace graphplace
