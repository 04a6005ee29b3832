#pragma once

#include "tensorflow/functions/calls.h"
#include "tensorflow/functions/function_body.h"

namespace graphplace::tf::functions {

// Throws Error if inlining would recurse, nest too deep or pass kMostGrowth. It visits each body
// once, however often that is called.
void check_expansion(const Model& model, OpRegistry& ops, FunctionBodies& bodies,
                     Inlining inlining);

}  // namespace graphplace::tf::functions
