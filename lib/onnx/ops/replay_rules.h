#pragma once

#include "replay/describe/kernels.h"

// The kernels that replay runs for matmuls, norms and attention.
namespace graphplace::onnx::ops {

replay::Task describe_multiplying(const replay::NodeView& op);
replay::Task describe_packed_matmul(const replay::NodeView& op);
replay::Task describe_softmax_rows(const replay::NodeView& op);
// A batch norm, an instance norm or a group norm.
replay::Task describe_channel_norm(const replay::NodeView& op);
replay::Task describe_layer_norm(const replay::NodeView& op);
replay::Task describe_attention(const replay::NodeView& op);

// Of the attribute `activation`.
void add_stated_activation(const replay::NodeView& op, replay::Epilogue& epilogue);

}  // namespace graphplace::onnx::ops
