#include "tensorflow/deploy/extent.h"

namespace graphplace::tf::deploy {

Extent extent_between(const Shape& small, const Shape& large, const std::array<Dim, 2>& batches) {
  using Form = Extent::Form;
  if (!small.has_rank() || small.rank() != large.rank() || !large.has_rank())
    return {Form::unknown};
  Extent extent;
  for (int axis = 0; axis < small.rank(); ++axis) {
    if (small[axis] == large[axis]) continue;
    if (extent.form == Form::rows) return {Form::pairs};
    extent = {Form::rows, axis, small[axis] * batches[1] == large[axis] * batches[0]};
  }
  if (extent.form == Form::rows || small.is_known()) return extent;
  return {small.slice(1).is_known() ? Form::sifted : Form::unknown};
}

}  // namespace graphplace::tf::deploy
