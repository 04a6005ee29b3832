#include "support/loops.h"
#include "xla/compiled.h"

namespace graphplace::test {
namespace {

// The state has 4 MB, and starts as an argument.
Compiled looped(const std::string& body,
                const std::string& test = "more Less count limit T=int32") {
  return Compiled("start Placeholder shape=[1000,1000] \n all Const value={0,1} \n" +
                  loop_lines("10", body, test));
}

// Lines that push `element` onto the list `name` in each iteration. It ends in `name_exit`.
std::string pushes(const std::string& name, const std::string& element, const std::string& most) {
  std::string lines = R"(
    @_shape Const value={1000,1000}
    @_most Const value={)" +
                      most + R"(}!
    @ EmptyTensorList @_shape @_most element_dtype=float shape_type=int32
    @_in Enter @ T=variant frame_name='loop'
    @_state Merge @_in @_next N=2 T=variant
    @_switch Switch @_state go T=variant
    @_push TensorListPushBack @_switch:1 )" +
                      element + R"( element_dtype=float
    @_next NextIteration @_push T=variant
    @_exit Exit @_switch T=variant
    @_pop TensorListPopBack @_exit @_shape element_dtype=float
  )";
  for (size_t at = 0; (at = lines.find('@', at)) != std::string::npos;) lines.replace(at, 1, name);
  return lines;
}

TEST_CASE("XLA holds a loop's state, and its body's own tensors once") {
  CHECK(looped("new_x Tanh x \n out Sum result all").held() == "more=1 state=4000000");
  const Compiled call = looped("a MatMul x x \n new_x Mul a x \n out Sum result all");
  CHECK(call.held() == "a=4000000 state=4000000");
  CHECK(call.kernels.at(call.graph.id("a")) == 8000000);
}

TEST_CASE("XLA makes a list one tensor, if more than the shape of its elements is read") {
  const std::string body = "new_x Tanh x \n" + pushes("kept", "x", "10");
  CHECK(looped(body + "out Sum kept_pop:1 all").live[0].bytes == 40000000);
  CHECK(
      looped(body + "s Shape kept_pop:1 \n last Reshape result s \n out Sum last all").block_bytes <
      4200000);
}

TEST_CASE("XLA keeps one list of a value that is pushed twice") {
  const std::string ending = "last Mul one_list_pop:1 other_pop:1 \n out Sum last all";
  const std::string body = "new_x Tanh x \n" + pushes("one_list", "x", "10");
  CHECK(looped(body + pushes("other", "x", "10") + ending).block_bytes / 1000000 == 45);
  CHECK(looped(body + pushes("other", "new_x", "10") + ending).block_bytes / 1000000 == 87);
}

TEST_CASE("a list that a loop without a bound fills is left out of XLA's block") {
  const std::string ending = "new_x Tanh x \n out Sum kept_pop:1 all";
  CHECK_FALSE(looped(pushes("kept", "x", "-1") + ending, kDataTest).left_out.unbounded.empty());
  CHECK(looped(pushes("kept", "x", "10") + ending, kDataTest).left_out.tensors.empty());
}

TEST_CASE("XLA makes a stack and a tensor array one tensor each") {
  const std::string ending = "new_x Tanh x \n out Sum last all \n";
  const Compiled stack = looped(ending + R"(
    open Const value={-1}!
    stack StackV2 open elem_type=float
    stack_in Enter stack T=resource frame_name='loop' is_constant=true
    push StackPushV2 stack_in x
    last StackPopV2 stack ^result elem_type=float)");
  CHECK(stack.live[0].bytes == 40000000);
  const Compiled array = looped(ending + R"(
    size Const value={12}!
    array TensorArrayV3 size
    array_in Enter array T=resource frame_name='loop' is_constant=true
    flow_in Enter array:1 frame_name='loop' is_constant=true
    write TensorArrayWriteV3 array_in i x flow_in
    last TensorArrayReadV3 array zero array:1 ^result)");
  CHECK(array.live[0].bytes == 48000000);
}

TEST_CASE("XLA's branches wait for the predicate, and share their result's buffer") {
  const std::string start = R"(
    x Placeholder shape=[1000,1000]
    all Const value={0,1}
    a MatMul x x
  )";
  const Compiled either(start + R"(
    p Placeholder shape=[] dtype=bool
    s Switch a p
    yes MatMul s:1 s:1
    no Softmax s
    last Merge yes no N=2
    out Sum last all)");
  CHECK(either.block_bytes == 8320000);

  // As with loss scaling, each gradient is held until all are known to be finite.
  const Compiled scaled(start + R"(
    y Placeholder shape=[1000,1000]
    b MatMul y y
    sum_a Sum a all
    sum_b Sum b all
    p Less sum_a sum_b
    w VarHandleOp shape=[1000,1000] shared_name='w'
    v VarHandleOp shape=[1000,1000] shared_name='v'
    a_if Switch a p
    b_if Switch b p
    update_w AssignAddVariableOp w a_if:1
    update_v AssignAddVariableOp v b_if:1
    out NoOp ^update_w ^update_v)");
  CHECK(scaled.block_bytes / 1000000 == 8);
}

}  // namespace
}  // namespace graphplace::test
