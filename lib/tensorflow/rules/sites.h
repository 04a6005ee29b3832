#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "graph/model.h"

namespace graphplace::tf::rules {

// A node of the graph, or of a function that was not inlined.
struct Site {
  std::string_view op, attrs;
  std::string_view node;      // Of the graph: itself, or the one that leads to the function.
  std::string_view function;  // Empty for a node of the graph.

  std::string describe() const;
};

// Every node that TensorFlow could meet. It never looks into a function that nothing names.
void for_each_site(const Model& model, const std::function<void(const Site&)>& visit);

}  // namespace graphplace::tf::rules
