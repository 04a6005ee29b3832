// The tensors of matmuls, attention and layer norms.

#include "replay/engine/operands.h"

namespace graphplace::replay {

Operands matmul_operands(const Kernel& kernel) {
  const Matmul& op = kernel.matmul;
  const bool takes_bytes = kernel.family == Family::integer_matmul;
  const auto matrix = [&](const char* name, bool shared, int64_t rows, int64_t columns,
                          bool transposed) {
    // Without VNNI, a processor saturates the sum of two larger products.
    constexpr Distribution kSevenBits = {0, 128, Distribution::Kind::whole};
    return Tensor(name, Role::input, kernel.element, {shared ? 1 : op.batch, rows, columns},
                  takes_bytes ? kSevenBits : Distribution(),
                  transposed ? std::vector{0, 2, 1} : std::vector{0, 1, 2});
  };
  require(!takes_bytes || op.k < 1 << 17, "too large: its sums overflow 32 bits");
  Operands operands =
      list(matrix("a", op.shares_a, op.m, op.k, op.transpose_a),
           matrix("b", op.shares_b, op.k, op.n, op.transpose_b),
           Tensor("product", role_of_result(kernel), takes_bytes ? Element::int32 : kernel.element,
                  {op.batch, op.m, op.n}));
  if (kernel.family == Family::quantized_matmul) {
    const auto [bits, block] = kernel.quantization;
    require((bits == 4 || bits == 8) && block > 0 && block % 16 == 0 && block <= INT32_MAX,
            "replay has kernels only for 4 and 8 bits, in blocks of a multiple of 16");
    require(op.batch == 1 && !op.transpose_a, "a quantized matmul takes one plain matrix");
    const int64_t blocks = divide_up(op.k, block);
    const double most = 2.0 / static_cast<double>(1 << bits);
    operands[1] = Tensor("b", Role::input, Element::uint8, {op.n, blocks, block * bits / 8},
                         {0, 256, Distribution::Kind::whole});
    operands.emplace_back("scales", Role::input, kernel.element, Sizes{op.n, blocks},
                          Distribution{most / 4, most});
  }
  if (kernel.epilogue.adds_bias)
    operands.emplace_back("bias", Role::input, kernel.element, Sizes{op.n}, kNonZero);
  return operands;
}

Operands attention_operands(const Attention& op, Element element) {
  require(op.key_heads > 0 && op.heads % op.key_heads == 0, "its heads do not share keys evenly");
  // Scores that differ by enough for the softmax to show.
  constexpr Distribution kLarge = {-2, 2};
  Operands operands =
      list(Tensor("queries", Role::input, element, {op.heads, op.queries, op.size}, kLarge),
           Tensor("keys", Role::input, element, {op.key_heads, op.keys, op.size}, kLarge),
           Tensor("values", Role::input, element, {op.key_heads, op.keys, op.value_size}),
           Tensor("result", Role::output, element, {op.heads, op.queries, op.value_size}));
  if (op.is_masked)
    operands.emplace_back("mask", Role::input, element, Sizes{op.queries, op.keys}, kLarge);
  return operands;
}

Operands layer_norm_operands(const LayerNorm& op, Element element) {
  const Sizes matrix = {op.rows, op.columns}, row = {op.columns};
  Operands operands = list(Tensor("x", Role::input, element, matrix, kOffCentre),
                           Tensor("scale", Role::input, element, row, kNonZero),
                           Tensor("y", Role::output, element, matrix));
  if (op.adds_offset) operands.emplace_back("offset", Role::input, element, row);
  if (op.adds_skip) operands.emplace_back("skip", Role::input, element, matrix);
  if (op.adds_bias) operands.emplace_back("bias", Role::input, element, row);
  if (op.keeps_sum) operands.emplace_back("sum", Role::output, element, matrix);
  return operands;
}

}  // namespace graphplace::replay
