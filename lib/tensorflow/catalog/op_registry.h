#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf {

// All that a node's op can name. The catalog must outlive it.
class OpRegistry {
 public:
  enum class Source : uint8_t {
    catalog,
    function,  // Of the model's library.
    file,      // A MetaGraph lists the signatures of its ops, though not their kernels.
    none,
  };

  struct Entry {
    Source source = Source::none;
    std::optional<OpDef> definition;
  };

  OpRegistry(const Model& model, const Catalog& catalog) : model_(model), catalog_(catalog) {}

  // The reference stays valid for as long as the registry and `op` do.
  const Entry& find(std::string_view op);

 private:
  const Model& model_;
  const Catalog& catalog_;
  std::unordered_map<std::string_view, Entry> entries_;
};

// The op as the TensorFlow that wrote a MetaGraph knew it.
std::optional<OpDef> listed_op(const Model& model, std::string_view op);

// Where an op that the catalog lacks most likely comes from, judged by its name: "Horovod",
// "TensorFlow 2.22". Empty if there is no telling.
std::string guess_package(std::string_view op);

// What to do about an op that the catalog lacks.
std::string unknown_op_fix(std::string_view op, const Catalog& catalog);

// The nodes of each op.
using UnknownOps = std::map<std::string_view, std::vector<std::string>>;

// One warning for each package.
std::vector<Diagnostic> unknown_op_warnings(const UnknownOps& ops, const Catalog& catalog);

// "CPU" or "GPU", if the op's package registers its kernels only for that; else empty.
std::string_view only_device_of(std::string_view op);

}  // namespace graphplace::tf
