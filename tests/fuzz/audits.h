#pragma once

#include "audit/reports.h"

namespace graphplace::fuzz {

// A few nodes of each kind that plans treat specially.
Input small_model();

// Whether a run would be slow only because the input asks, within the limits, for a lot.
bool is_large(Audit& audit);

// Runs the rules, and writes the placed graph. Throws Error or Damaged.
void check_and_write(Audit& audit, Encoding encoding = Encoding::binary);

}  // namespace graphplace::fuzz
