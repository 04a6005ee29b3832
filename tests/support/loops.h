#pragma once

#include <string>

namespace graphplace::test {

// Lines for graph_text(): a loop that counts `i` from 0 while `test`, a line that makes `more`
// from `count` and `limit`, holds. Its variable `x` starts as `start`; the caller's `body` makes
// `new_x` from `x`. It ends in `iterations` and `result`.
inline std::string loop_lines(const std::string& iterations, const std::string& body,
                              const std::string& test = "more Less count limit T=int32") {
  return "zero Const value={0}! \n most Const value={" + iterations + "}! \n" + R"(
    first Enter zero T=int32 frame_name='loop' parallel_iterations=1
    limit Enter most T=int32 frame_name='loop' is_constant=true
    start_in Enter start frame_name='loop'
    count Merge first next_count N=2 T=int32
    state Merge start_in next_state N=2
    go LoopCond more
    count_switch Switch count go T=int32
    state_switch Switch state go
    i Identity count_switch:1 T=int32
    x Identity state_switch:1
    one Const ^i value={1}!
    new_i Add i one T=int32
    next_count NextIteration new_i T=int32
    next_state NextIteration new_x
    iterations Exit count_switch T=int32
    result Exit state_switch
  )" + test +
         "\n" + body + "\n";
}

// A test that only the data can answer.
inline const std::string kDataTest = "more IsFinite state";
// The same, with a limit.
inline const std::string kLimitedDataTest =
    "finite IsFinite state \n below Less count limit T=int32 \n more LogicalAnd below finite";

}  // namespace graphplace::test
