#include "analysis/cost/cards.h"

#include <fmt/core.h>

#include <algorithm>

#include "graphplace/error.h"

namespace graphplace {

std::vector<CardFit> find_cards(const std::vector<std::string>& names, const Cluster& cluster,
                                CapacityOptions flags, const HardwareProfiles& profiles) {
  std::vector<CardFit> cards;
  std::vector<std::string> all;
  for (const std::string& name : names) {
    for (std::string& each : name == "all" ? profiles.shipped_cards() : std::vector{name})
      all.push_back(std::move(each));
  }
  for (const std::string& name : all) {
    const Hardware& card = profiles.require(name, "--gpu");
    if (!card.memory.total) {
      throw Error("--gpu", fmt::format("the profile '{}' has no capacity", card.name),
                  R"(name a GPU, or give its profile a "memory")");
    }
    flags.card = card.memory;
    const Capacities capacities(cluster, flags);
    CardFit& fit = cards.emplace_back(CardFit{&card, INT64_MAX});
    for (DeviceId device = 0; device < std::ssize(cluster.devices()); ++device) {
      if (cluster.spec(device).is_gpu())
        fit.usable = std::min(fit.usable, capacities.usable(device).value());
    }
  }
  return cards;
}

void add_profiles(const Cluster& cluster, const HardwareProfiles& profiles,
                  CapacityOptions& flags) {
  for (const Job& job : cluster.jobs()) {
    if (const Hardware* gpu = profiles.find(job.gpu_model)) flags.gpus[job.name] = gpu->memory;
    if (const Hardware* cpu = profiles.find(job.cpu_model.empty() ? kDefaultCpu : job.cpu_model))
      flags.hosts[job.name] = cpu->memory;
  }
}

void find_card_batches(MemoryQuestion question, const ShapeOptions& inputs,
                       std::vector<CardFit>& cards) {
  const MaxBatch* last = nullptr;
  for (CardFit& fit : cards) {
    question.flags.capacity.card = fit.card->memory;
    try {
      last = &fit.max_batch.emplace(find_max_batch(question, inputs, last));
    } catch (const FixedBatch&) {
      return;
    }
  }
}

}  // namespace graphplace
