// Matmuls, convolutions and attention on every back end, checked against the reference.

#include "replay/engine/back_ends.h"

namespace graphplace::replay::test {
namespace {

std::vector<Epilogue> epilogues() {
  std::vector<Epilogue> all = {{true}, {false, true}, {true, true, true}, {false, false, true}};
  for (int number = 0; number <= static_cast<int>(kLastFormula); ++number) {
    if (const auto formula = static_cast<Formula>(number); is_activation(formula))
      all.push_back({true, false, true, formula});
  }
  return all;
}

// It takes our own kernel even where oneDNN's is faster.
void check_our_own(const Task& task, bool saves_operations = false) {
  static Module ours("cpu", load_module(module_path("own_kernels")), 3);
  const Measurement result = measure(ours, task, kOneSample);
  INFO(size_text(task), ", family ", static_cast<int>(task.kernel.family), ", activation ",
       static_cast<int>(task.kernel.epilogue.activation), ": ", result.detail);
  CHECK(result.status == KernelStatus::verified);
  CHECK((result.operations_saved > 0) == saves_operations);
}

constexpr Family kPasses[] = {Family::conv_forward, Family::conv_backward_data,
                              Family::conv_backward_filter};

TEST_CASE("replay verifies our own matmul on the CPU") {
  for (Matmul op :
       {Matmul{1, 1, 1, 1}, Matmul{1, 1100, 37, 19}, Matmul{1, 13, 801, 333},
        Matmul{1, 231, 1030, 700}, Matmul{1, 20, 20000, 17}, Matmul{5, 12, 64, 128},
        Matmul{3, 7, 9, 70, false, false, true}, Matmul{3, 7, 9, 70, false, false, false, true}}) {
    for (int form = 0; form < 8; ++form) {
      op.transpose_a = form % 2 == 1;
      op.transpose_b = form / 2 % 2 == 1;
      op.has_constant_b = form / 4 == 1;
      check_our_own(matmul(op));
    }
  }
  for (const Epilogue& epilogue : {Epilogue{}, {true, true, true}})
    check_our_own(with(epilogue, matmul({1, 4001, 601, 333, true})));
  for (const Epilogue& epilogue : epilogues())
    check_our_own(with(epilogue, matmul({2, 29, 600, 83})));
}

TEST_CASE("replay verifies Strassen's matmul on the CPU") {
  for (Matmul op : {Matmul{1, 256, 256, 256}, Matmul{1, 1310, 1102, 864}}) {
    for (int form = 0; form < 4; ++form) {
      op.transpose_a = form % 2 == 1;
      op.transpose_b = form / 2 == 1;
      check_our_own(matmul(op), true);
    }
  }
  for (const Epilogue& epilogue : epilogues())
    check_our_own(with(epilogue, matmul({1, 262, 258, 288})), true);
  for (const Family family : kPasses)
    check_our_own(image(family, {2, 256, 288, axis(12), axis(13)}), true);
}

TEST_CASE("replay verifies our own depthwise convolution on the CPU") {
  for (Image op : {Image{3, 80, 80, axis(19, 3, 2, 0, 1), axis(20, 5, 1, 2, 2)},
                   Image{2, 16, 16, axis(100, 3, 1, 4, 1), axis(90, 2, 3), true}}) {
    op.groups = op.in_channels;
    for (const Epilogue& epilogue : epilogues())
      check_our_own(with(epilogue, image(Family::conv_forward, op)));
  }
}

TEST_CASE("replay verifies our own convolutions on the CPU") {
  for (const Image& op : {Image{5, 3, 64, axis(37, 7, 2, 3, 2), axis(40, 7, 2, 0, 3)},
                          Image{1, 1, 5, axis(9, 2, 3), axis(30, 3, 1, 1, 1), true}})
    check_our_own(image(Family::conv_backward_data, op));
  for (Image op : {Image{40, 64, 80, axis(7, 3, 1, 1, 1), axis(8, 3, 1, 1, 1)},
                   Image{25, 32, 16, axis(10, 3), axis(9, 3, 1, 0, 1)},
                   Image{2, 144, 528, axis(17, 3), axis(13, 3, 1, 2, 0)},
                   Image{3, 16, 16, axis(30, 3, 1, 0, 5), axis(33, 3, 1, 3, 2)},
                   Image{6, 32, 48, axis(12, 5, 1, 2, 2), axis(13, 5, 1, 0, 3)},
                   Image{3, 21, 70, axis(9), axis(11)}}) {
    const bool is_winograd = op.height.window > 1;
    for (const bool channels_first : {false, true}) {
      op.channels_first = op.has_constant_filter = channels_first;
      for (const Family family : kPasses) check_our_own(image(family, op), is_winograd);
      for (const Epilogue& epilogue :
           {Epilogue{true, true, true}, {true, false, true, Formula::tanh}})
        check_our_own(with(epilogue, image(Family::conv_forward, op)), is_winograd);
    }
  }
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("replay verifies matmul with each transposition") {
  for (Matmul op :
       {Matmul{1, 1, 1, 1}, Matmul{1, 37, 19, 53}, Matmul{3, 5, 70, 9}, Matmul{1, 1, 33, 7},
        Matmul{2, 7, 33, 1}, Matmul{1, 9, 1, 7}, Matmul{1, 3, 20000, 2}, Matmul{1, 200, 24, 101},
        Matmul{3, 4, 5, 6, false, false, true}, Matmul{3, 4, 5, 6, false, false, false, true}}) {
    for (int transposed = 0; transposed < 4; ++transposed) {
      op.transpose_a = transposed % 2 == 1;
      op.transpose_b = transposed / 2 == 1;
      check(matmul(op));
    }
  }
}

TEST_CASE("replay verifies convolution and both its gradients") {
  for (const Image& op : convolutions()) {
    check_both_layouts(
        {Family::conv_forward, Family::conv_backward_data, Family::conv_backward_filter}, op);
  }
}

TEST_CASE("replay verifies each epilogue") {
  for (const Epilogue& epilogue : epilogues()) {
    INFO("bias ", epilogue.adds_bias, ", side input ", epilogue.adds_side_input, ", activation ",
         static_cast<int>(epilogue.activation));
    check(with(epilogue, matmul({2, 37, 19, 53})));
    check(with(epilogue, matmul({.m = 64, .k = 96, .n = 128, .has_constant_b = true})));
    std::vector<Image> images = convolutions();
    for (Image op : {images[0], images[9], images[12]}) {
      op.channels_first = epilogue.adds_side_input != (op.groups > 1);
      check(with(epilogue, image(Family::conv_forward, op)));
    }
  }
}

TEST_CASE("replay verifies 8-bit matmuls") {
  for (const Matmul& op :
       {Matmul{1, 1, 1, 1}, Matmul{1, 37, 19, 53}, Matmul{3, 5, 70, 9, true, true},
        Matmul{2, 4, 33, 6, false, false, false, true},
        Matmul{.m = 48, .k = 2048, .n = 64, .has_constant_b = true}}) {
    check_as_it_is(integer_matmul(op));
  }
}

TEST_CASE("replay verifies matmuls by weights of 4 and 8 bits") {
  for (const Quantization& form : {Quantization{4, 16}, {4, 32}, {4, 128}, {8, 16}, {8, 64}}) {
    for (const Matmul& op : {Matmul{1, 1, 256, 70}, Matmul{1, 3, 75, 9}, Matmul{1, 21, 1100, 83}}) {
      check(with({op.m != 3}, quantized_matmul(op, form)));
    }
  }
}

TEST_CASE("replay verifies attention") {
  for (Attention op : {Attention{1, 1, 1, 1, 1, 1}, Attention{6, 6, 50, 70, 32, 24},
                       Attention{8, 2, 1, 1300, 64, 64}, Attention{4, 2, 33, 33, 7, 9}}) {
    for (const bool is_masked : {false, true}) {
      op.is_masked = is_masked;
      check(attention(op));
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace graphplace::replay::test
