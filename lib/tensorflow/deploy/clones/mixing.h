#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

// Why a node whose result has a row for each example still cannot work on a part of the batch, in
// words that follow its name. Each is empty if it finds no reason.
namespace graphplace::tf::deploy {

inline constexpr std::string_view kForeignSize =
    "is given a size for the batch's axis that does not follow from the input";

std::string why_rows_mix(const ShapedGraph& shaped, NodeId node,
                         const std::vector<CloneLayout>& inputs, const CloneLayout& spread);

// These two hold for gradients too.
std::string why_range_is_shared(const ShapedGraph& shaped, NodeId node, const CloneLayout& result);
// A size that is fed or stored is that of the whole batch in every clone.
std::string why_size_is_foreign(const ShapedGraph& shaped, NodeId node,
                                const std::vector<CloneLayout>& inputs, const CloneLayout& result);

}  // namespace graphplace::tf::deploy
