#include "audits.h"
#include "targets.h"

namespace graphplace::fuzz {

bool graph(std::string_view input) {
  try {
    return is_accepted([&] {
      // The size makes these choices, so that an input stays a file that the program can read.
      Audit audit = Audit::open({"input", std::string(input)},
                                {.gpus = 2, .soft = input.size() % 4 != 0, .batch = 4});
      inspect_report(audit);
      check_and_write(audit, static_cast<Encoding>(input.size() % 3));
    });
  } catch (const Damaged&) {
    return false;  // Attributes are decoded when they are needed.
  }
}

}  // namespace graphplace::fuzz
