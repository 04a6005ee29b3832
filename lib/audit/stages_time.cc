// The stages that time a step: by simulation, by replay, and in the search for a better plan.

#include <fmt/format.h>

#include <algorithm>

#include "analysis/placement/trial.h"
#include "audit/stages.h"
#include "base/quantities.h"
#include "replay/common/stopwatch.h"
#include "replay/engine/module.h"

namespace graphplace {
namespace {

// What a runtime fuses depends on the processor, so each node is taken to be where it is replayed.
StepGraph as_replayed(const ShapedGraph& shaped, const Step& step, const RuntimeSettings& settings,
                      const replay::SiteOf& site_of) {
  std::vector<DeviceId> devices(shaped.graph().size());
  int32_t pairs = 1;
  for (NodeId node = 0; node < shaped.graph().size(); ++node) {
    const replay::Site site = site_of(node);
    const int32_t pair = site.device == kNoDevice ? 0 : site.device + 1;
    devices[node] = 2 * pair + (site.on_gpu ? 1 : 0);
    pairs = std::max(pairs, pair + 1);
  }
  const PlacedGraph placed(shaped, std::move(devices), pairs);
  const GivenSizes given;
  const TensorSizes sizes(shaped, given);
  const std::vector<bool> is_gradient(shaped.graph().size());
  return shaped.typed.framework()
      .runtime(shaped.typed, settings)
      ->prepare(
          {.placed = placed, .sizes = sizes, .is_gradient = is_gradient, .keeps_fusions = true},
          step);
}

}  // namespace

void Stages::require_known_hardware() {
  const Machine strict(cluster(), {hardware(), options_.gpu});
}

const StepEstimate& Stages::estimate() {
  return estimate_.get([&] {
    const Machine& machine = machine_.get([&] {
      return Machine(cluster(), {hardware(), options_.gpu, false});
    });
    const StepModel model(placed(), graph_->steps().front(),
                          {machine, measured_ ? &*measured_ : nullptr, options_.sizes,
                           options_.replicate, &graph_->runtime()});
    return model.estimate(placed(), options_.keep_timeline);
  });
}

const StepEstimate* Stages::estimate_if_possible(Diagnostics& diagnostics) {
  std::vector<Diagnostic>& warnings = diagnostics.warnings;
  try {
    // Memory has said what is unknown.
    std::ranges::copy_if(estimate().diagnostics.warnings, std::back_inserter(warnings),
                         [](const Diagnostic& warning) { return warning.code != "unknown_time"; });
  } catch (const Error& error) {
    if (options_.gpu || options_.profile) throw;
    warnings.push_back({.code = "not_simulated",
                        .message = std::string("the step is not timed: ") + error.what(),
                        .fix = error.fix()});
    return nullptr;
  }
  if (const std::string& gpu = estimate().machine->unknown_gpu(); !gpu.empty()) {
    warnings.push_back(
        {.code = "unknown_hardware",
         .message = fmt::format("there is no hardware profile '{}', so the step is timed on {}",
                                gpu, kDefaultGpu),
         .fix = R"(pass --gpu CARD, or describe it under "hardware" in the cluster file)"});
  }
  return &estimate();
}

const replay::Replay& Stages::replay() {
  return replay_.get([&] {
    const ShapedGraph& graph = shaped();
    const PlacedGraph* devices = nullptr;
    try {
      devices = &placed();
    } catch (const Error&) {
      devices = nullptr;  // The report says why.
    }
    const replay::Stopwatch watch;
    const replay::Backends backends = replay::open_backends(options_.backend, options_.threads);
    std::vector<replay::Processor> processors;
    for (replay::Module* module : {backends.gpu.get(), backends.cpu.get()}) {
      if (module != nullptr) processors.push_back(replay::Processor::of(*module));
    }
    const auto site_of = [&](NodeId node) {
      const DeviceId device = devices != nullptr ? devices->device(node) : kNoDevice;
      const bool wants_gpu = device == kNoDevice || devices->is_gpu(device);
      return replay::Site{device,
                          backends.gpu != nullptr && (wants_gpu || backends.cpu == nullptr)};
    };
    const RuntimeSettings& settings = graph_->runtime().settings();
    replay::Replay result = replay::replay_step(
        graph, as_replayed(graph, graph_->steps().front(), settings, site_of), site_of,
        std::move(processors),
        {.top = options_.top == INT64_MAX ? SIZE_MAX : static_cast<size_t>(options_.top),
         .time_limit = options_.time_limit_seconds,
         .baseline = baseline_ ? &*baseline_ : nullptr,
         .tolerance = static_cast<double>(options_.tolerance_percent) / 100,
         .is_optimized = settings.optimizes,
         .clock = [&] { return watch.seconds(); },
         .progress =
             options_.progress ? options_.progress : [](size_t, size_t, std::string_view) {}});
    result.cluster = devices != nullptr ? &cluster() : nullptr;
    result.fallback_reason = backends.fallback_reason;
    return result;
  });
}

optimize::Problem Stages::problem() {
  return {graph_->typed(),
          plan(),
          graph_->plan_source(),
          cluster(),
          options_.soft,
          shaped(),
          sizing().inputs,
          graph_->steps(),
          sizing().memory,
          {hardware(), options_.gpu},
          measured_ ? &*measured_ : nullptr};
}

const optimize::Optimum& Stages::optimum() {
  return optimum_.get([&] {
    if (!traits().takes_plans) {
      throw Error("optimize",
                  fmt::format("{} places nodes by their kernels, so there is no plan to search for",
                              graph_->typed().framework().name()),
                  "`graphplace explain` says what would move each node");
    }
    const replay::Stopwatch watch;
    optimize::Settings settings{options_.method, static_cast<uint64_t>(options_.seed),
                                options_.effort};
    if (const auto limit = options_.time_limit_seconds) {
      settings.seconds_left = [&watch, left = *limit - opening_seconds_] {
        return left - watch.seconds();
      };
    }
    if (options_.progress) {
      settings.progress = [&](double done, std::optional<double> best) {
        options_.progress(static_cast<size_t>(100 * done), 100,
                          best ? "best " + format_seconds(*best) : "nothing fits yet");
      };
    }
    const Diagnostics faults = graph_->diagnostics() + review_shapes(shaped(), nodes_of(true));
    if (!faults.errors.empty()) return optimize::Optimum();
    optimize::Optimum optimum = optimize::find_plan(problem(), settings);
    if (optimum.shortfall) optimize::advise(problem(), settings, optimum);
    // Advice is tried first.
    std::erase_if(optimum.proposals, [&](const optimize::PartitionProposal& proposal) {
      Plan tried = plan();
      tried.partition.push_back(
          parse_plan(R"({"partition": )" + proposal.rule() + "}", "the proposal").partition[0]);
      return !graph_->can_rewrite(tried);
    });
    for (const optimize::PartitionProposal& proposal : optimum.proposals)
      optimum.diagnostics.warnings.push_back(proposal.warning());
    return optimum;
  });
}

Stages& Stages::optimized() {
  return optimized_.get([&] {
    const std::string& text = optimum().plan.text;
    return Stages(*this, optimum().lower_bound ? parse_plan(text, "the new plan")
                         : text.empty()        ? plan()
                                               : extended(plan(), text));
  });
}

}  // namespace graphplace
