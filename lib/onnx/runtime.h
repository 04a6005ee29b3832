#pragma once

#include <memory>

#include "analysis/memory/runtime.h"

namespace graphplace::onnx {

std::unique_ptr<Runtime> make_runtime(const RuntimeSettings& settings);

}  // namespace graphplace::onnx
