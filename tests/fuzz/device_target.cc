#include "graph/device_spec.h"
#include "targets.h"

namespace graphplace::fuzz {

bool device(std::string_view input) {
  using Syntax = DeviceSpec::Syntax;
  for (const Syntax syntax : {Syntax::runtime, Syntax::python}) {
    if (const auto spec = DeviceSpec::parse(input, syntax))
      require(DeviceSpec::parse(spec->to_string(), syntax) == spec, "a device reads as it prints");
  }
  if (DeviceSpec::parse(input)) return true;
  require(!DeviceSpec::suggest(input).empty(), "a refusal has a fix");
  return false;
}

}  // namespace graphplace::fuzz
