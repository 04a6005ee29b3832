#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "replay/common/conventions.h"
#include "replay/engine/kernels.h"
#include "replay/engine/module.h"
#include "replay/selection.h"

// Checks a kernel against the reference, on every back end.
namespace graphplace::replay::test {

// The CPU, the CUDA back end's code on the host, and CUDA itself where there is a GPU.
inline const std::vector<Module*>& modules() {
  // Three threads cut the work at other places than a power of two does.
  static const Backends real = open_backends(Backend::automatic, 3);
  // The check on a GPU has no time for the other two.
  if (real.gpu && std::getenv("GRAPHPLACE_REQUIRE_GPU") != nullptr) {
    static const std::vector<Module*> only = {real.gpu.get()};
    return only;
  }
  static Module simulated("simulated_gpu", load_module(module_path("simulated_gpu")));
  static const std::vector<Module*> all =
      real.gpu ? std::vector{real.cpu.get(), &simulated, real.gpu.get()}
               : std::vector{real.cpu.get(), &simulated};
  return all;
}

inline void check_as_it_is(const Task& task) {
  for (Module* module : modules()) {
    const Measurement result = measure(*module, task, kOneSample);
    INFO(module->name(), ", family ", static_cast<int>(task.kernel.family), ", ",
         std::string(name_of(task.kernel.element)), " ", size_text(task), ": ", result.detail);
    const bool lacks_hardware = result.detail.starts_with("this GPU does not multiply");
    CHECK((result.status == KernelStatus::verified || lacks_hardware));
  }
}

inline void check(const Task& task) {
  for (const Element element : kFloating) check_as_it_is(in(element, task));
}

inline void check_each_size(const Task& task) {
  for (const Element element :
       {Element::uint8, Element::float16, Element::float32, Element::int64}) {
    check_as_it_is(in(element, task));
  }
}

inline void check_both_layouts(std::initializer_list<Family> families, Image op) {
  for (const bool channels_first : {false, true}) {
    op.channels_first = channels_first;
    for (const Family family : families) check(image(family, op));
  }
}

}  // namespace graphplace::replay::test
