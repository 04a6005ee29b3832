#include "audits.h"
#include "targets.h"

namespace graphplace::fuzz {

bool reader(std::string_view input) {
  return is_accepted([&] { Audit::open({"input", std::string(input)}); });
}

}  // namespace graphplace::fuzz
