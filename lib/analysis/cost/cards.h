#pragma once

#include <optional>
#include <string>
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
  // Its fullest GPU, at the batch that is given, or else at its own largest.
  std::optional<int64_t> batch;
  std::optional<DeviceMemory> fullest;
};

//  The cluster must have a GPU. Throws Error.
std::vector<CardFit> find_cards(const std::vector<std::string>& names, const Cluster& cluster,
                                CapacityOptions flags, const HardwareProfiles& profiles);

// Enters the profiles that the cluster's jobs name.
void add_profiles(const Cluster& cluster, const HardwareProfiles& profiles, CapacityOptions& flags);

// It keeps the question's budgets.
void find_card_batches(const MemoryQuestion& question, const ShapeOptions& inputs,
                       std::vector<CardFit>& cards);

}  // namespace graphplace
