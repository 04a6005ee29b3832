#pragma once

#include <stdexcept>

#include "replay/common/conventions.h"

namespace graphplace::replay {

// Calls the set-up function for the job's family. Each back end declares them beside its job.
template <class BackEndJob>
void set_up(BackEndJob& job) {
  const bool takes_integers = is_integer(job.kernel().element);
  switch (job.kernel().family) {
    case Family::matmul:
      return set_up_matmul(job);
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return set_up_convolution(job);
    case Family::batch_norm_forward:
      return set_up_batch_norm_forward(job);
    case Family::batch_norm_backward:
      return set_up_batch_norm_backward(job);
    case Family::pool_forward:
    case Family::pool_backward:
      return set_up_pooling(job);
    case Family::softmax:
      return set_up_softmax(job);
    case Family::reduce:
      return takes_integers ? set_up_integer_reduce(job) : set_up_reduce(job);
    case Family::elementwise:
      return takes_integers ? set_up_integer_map(job) : set_up_elementwise(job);
    case Family::cast:
      return set_up_cast(job);
    case Family::add_n:
      return set_up_add_n(job);
    case Family::random:
      return set_up_random(job);
    case Family::update:
      return set_up_update(job);
    case Family::rearrange:
      return set_up_rearrange(job);
    case Family::concat:
    case Family::split:
      return set_up_pieces(job);
    case Family::gather:
      return set_up_gather(job);
    case Family::segment_sum:
      return set_up_segment_sum(job);
    case Family::top_k:
      return set_up_top_k(job);
    case Family::integer_matmul:
      return set_up_integer_matmul(job);
    case Family::quantized_matmul:
      return set_up_quantized_matmul(job);
    case Family::attention:
      return set_up_attention(job);
    case Family::layer_norm:
      return set_up_layer_norm(job);
    case Family::resample:
      return set_up_resample(job);
    case Family::fusion:
      return set_up_fusion(job);
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
