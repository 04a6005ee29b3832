#include "stages.h"
#include "targets.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::fuzz {

bool reader(std::string_view input) {
  return is_accepted([&] { parse_graph_file(Bytes(std::string(input)), "input", {&catalog()}); });
}

}  // namespace graphplace::fuzz
