#pragma once

#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {

// Makes the graph's Saver the one that scripts find, and adds one if it has none. Otherwise
// import_meta_graph() and MonitoredSession make their own, which know nothing of mirrors.
void provide_saver(Draft& draft, const TypedGraph& typed);

}  // namespace graphplace::tf::deploy
