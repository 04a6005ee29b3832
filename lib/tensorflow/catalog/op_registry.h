#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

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
  Entry look_up(std::string_view op) const;

  const Model& model_;
  const Catalog& catalog_;
  std::unordered_map<std::string_view, Entry> entries_;
};

// The op as the TensorFlow that wrote a MetaGraph knew it.
std::optional<OpDef> listed_op(const Model& model, std::string_view op);

}  // namespace graphplace::tf
