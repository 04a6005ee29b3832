// The lone bools by which a GPU steers branches and loops.
#include <map>
#include <mutex>
#include <set>
#include <string_view>

#include "mock.h"

namespace mock {
namespace {

std::mutex bools_mutex;
auto& known = *new std::set<const void*>;
auto& reads = *new std::map<const void*, size_t>;

// The handles of kernels: those that TensorFlow compiles on first use, and all others.
char late_kernel, other_kernel;

}  // namespace

void KnowBool(const void* on_gpu) {
  std::lock_guard lock(bools_mutex);
  known.insert(on_gpu);
}

bool ReadBool(const void* on_gpu) {
  std::lock_guard lock(bools_mutex);
  if (known.erase(on_gpu)) return *static_cast<const bool*>(on_gpu);
  // Loss scaling must find its gradients finite, but a loop that XLA compiled must end.
  constexpr size_t kMostTurns = 256;
  return ++reads[on_gpu] % kMostTurns != 0;
}

MOCK(cuModuleGetFunction, void** out, void*, const char* name) {
  return Set(out, std::string_view(name) == "main_kernel" ? &late_kernel : &other_kernel);
}

// A loop with maximum_iterations sends two bools from the host through LogicalAnd. That kernel has
// no name of its own, so it is known by its operands.
MOCK(cuLaunchKernel, void* kernel, int, int, int, int, int, int, int, void*, bool*** arguments) {
  if (kernel != &late_kernel) return 0;
  std::lock_guard lock(bools_mutex);
  const bool *left = *arguments[1], *right = *arguments[4];
  if (!known.contains(left) || !known.contains(right)) return 0;
  bool* result = *arguments[9];
  *result = *left && *right;
  known.erase(left);
  known.erase(right);
  known.insert(result);
  return 0;
}

}  // namespace mock
