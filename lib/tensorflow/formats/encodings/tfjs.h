#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/files/bytes.h"
#include "base/json/cursor.h"

namespace graphplace {

// A TensorFlow.js graph model: a GraphDef in JSON, beside a list of the files with its weights.
class TfjsModel {
 public:
  static constexpr const char* kGraphKey = "modelTopology";

  // Null if the text is something else. Throws Error.
  static std::shared_ptr<const TfjsModel> parse(const Bytes& text, const std::string& file);

  TfjsModel(Bytes text, std::string file);

  JsonCursor graph() const { return root().find(kGraphKey).value(); }
  // A MetaGraph that holds only the model's signature, if it has one.
  std::string_view meta_graph() const { return meta_graph_; }
  // The whole file, with another graph.
  std::string with_graph(const std::string& json) const;

 private:
  JsonCursor root() const { return {text_.view(), file_}; }

  Bytes text_;
  std::string file_;
  std::string meta_graph_;
};

}  // namespace graphplace
