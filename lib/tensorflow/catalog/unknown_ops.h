#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf {

// Where an op that the catalog lacks most likely comes from, judged by its name: "Horovod",
// "TensorFlow 2.22". Empty if there is no telling.
std::string guess_package(std::string_view op);

// What to do about an op that the catalog lacks.
std::string unknown_op_fix(std::string_view op, const Catalog& catalog);

// The nodes of each op.
using UnknownOps = std::map<std::string_view, std::vector<std::string>>;

// One warning for each package.
std::vector<Diagnostic> unknown_op_warnings(const UnknownOps& ops, const Catalog& catalog);

// "CPU" or "GPU", if the op's package registers its kernels only for that; else empty.
std::string_view only_device_of(std::string_view op);

}  // namespace graphplace::tf
