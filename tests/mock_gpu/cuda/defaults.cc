// What build_mock.sh binds every function to that no other file defines.
#include <atomic>
#include <cstdio>

#include "mock.h"

namespace mock {

extern "C" int mock_do_nothing(const char* name) {
  if (trace) std::fprintf(stderr, "mock: %s\n", name);
  return 0;
}

extern "C" int mock_new_handle(void** out) {
  static std::atomic<uintptr_t> next = 0x1000;
  return Set(out, reinterpret_cast<void*>(next += 16));
}

}  // namespace mock
