#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json_value.h"

namespace graphplace {

// A TensorFlow.js graph model: a GraphDef in JSON, beside a list of the files with its weights.
class TfjsModel {
 public:
  // Null if the text is something else. Throws Error.
  static std::shared_ptr<const TfjsModel> parse(std::string_view text, const std::string& file);

  explicit TfjsModel(JsonValue root);

  const JsonValue& graph() const { return root_.at("modelTopology"); }
  // A MetaGraph that holds only the model's signature, if it has one.
  std::string_view meta_graph() const { return meta_graph_; }
  // The whole file, with another graph.
  std::string with_graph(const std::string& json) const;

 private:
  JsonValue root_;
  std::string meta_graph_;
};

}  // namespace graphplace
