#include "analysis/cost/cards.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <span>

#include "graph/framework.h"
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

void find_card_batches(const MemoryQuestion& question, const ShapeOptions& inputs,
                       std::vector<CardFit>& cards) {
  // Each search starts from the one before it.
  const auto search = [&](std::span<CardFit> some, const Runtime& runtime, const MaxBatch* last) {
    MemoryQuestion own = question;
    own.flags.runtime = &runtime;
    for (CardFit& fit : some) {
      own.flags.capacity.card = fit.card->memory;
      last = &fit.max_batch.emplace(find_max_batch(own, inputs, last));
    }
  };
  // Not the number of cores, so that every machine takes the same way to the answer.
  constexpr size_t kThreads = 4;
  const std::span<CardFit> rest = std::span(cards).subspan(1);
  const size_t each = (rest.size() + kThreads - 1) / kThreads;
  try {
    search(std::span(cards).first(1), *question.flags.runtime, nullptr);
    std::vector<std::future<void>> searches;
    for (size_t start = 0; start < rest.size(); start += each) {
      searches.push_back(std::async(std::launch::async | std::launch::deferred, [&, start] {
        // A runtime keeps what it has worked out, and is for one thread.
        const auto runtime =
            question.typed.framework().runtime(question.typed, question.flags.runtime->settings());
        search(rest.subspan(start, std::min(each, rest.size() - start)), *runtime,
               &cards[0].max_batch.value());
      }));
    }
    for (std::future<void>& done : searches) done.get();
  } catch (const FixedBatch&) {
    return;
  }
}

}  // namespace graphplace
