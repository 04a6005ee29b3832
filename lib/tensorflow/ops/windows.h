#pragma once

#include "analysis/shapes/common.h"
#include "tensorflow/ops/family.h"

// What convolutions and pooling share.
namespace graphplace::tf::ops {

// Reads the node's strides, dilations and padding for `axis`. Throws Mismatch.
Window slide_node(const TypedGraph& typed, NodeId node, int axis, Dim input, Dim window);
// `window` has one size for each spatial axis.
Shape slid(const Context& op, Shape shape, const Shape& window, bool is_channels_first);

// The axes' windows are left for slide_image().
Image image_of(const NodeView& op, const Shape& shape);
void slide_image(const NodeView& op, Image& image, int64_t height, int64_t width);

}  // namespace graphplace::tf::ops
