#pragma once

#include "analysis/shapes/pass.h"

namespace graphplace::shapes {

// Visits every node after its inputs, and follows each loop turn by turn.
void walk(Pass& pass);

}  // namespace graphplace::shapes
