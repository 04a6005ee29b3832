#include <cstddef>
#include <cstdint>

#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  graphplace::fuzz::GRAPHPLACE_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
