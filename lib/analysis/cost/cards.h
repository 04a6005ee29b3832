#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/hardware.h"
#include "analysis/memory/max_batch.h"

namespace graphplace {

// How a graph fares if each GPU is this card.
struct CardFit {
  const Hardware* card;
  int64_t usable = 0;  // The least of any GPU, under the budgets.
  std::optional<Verdict> verdict;
  std::optional<MaxBatch> max_batch;  // Nothing if the batch is fixed.
};

// `names` is "t4,a100-40gb". The cluster must have a GPU. Throws Error.
std::vector<CardFit> parse_cards(std::string_view names, const Cluster& cluster,
                                 CapacityFlags flags, const HardwareBook& book);

// Enters the profiles that the cluster's jobs name.
void add_profiles(const Cluster& cluster, const HardwareBook& book, CapacityFlags& flags);

// These keep the question's budgets.
void find_card_batches(MemoryQuestion question, const ShapeFlags& inputs,
                       std::vector<CardFit>& cards);
void judge_cards(MemoryQuestion question, const Shapes& shapes, std::vector<CardFit>& cards);

}  // namespace graphplace
