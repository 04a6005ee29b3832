// Reads names of ops, and prints "OP INPUT" for each input that XLA must know when it compiles.
// export_catalog.py compiles it against the installed TensorFlow.
#include <iostream>
#include <string>
#include <unordered_set>

// From tf2xla/xla_op_registry.h, which includes much of XLA.
namespace tensorflow {
struct XlaOpRegistry {
  static const std::unordered_set<std::string>* CompileTimeConstantInputArgNames(
      const std::string& op);
};
}  // namespace tensorflow

int main() {
  for (std::string op; std::cin >> op;) {
    for (const auto& input : *tensorflow::XlaOpRegistry::CompileTimeConstantInputArgNames(op)) {
      std::cout << op << ' ' << input << '\n';
    }
  }
}
