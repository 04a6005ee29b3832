// The stages that need hardware profiles.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/placement/trial.h"
#include "base/text.h"
#include "pipeline.h"

namespace graphplace::cli {

const HardwareBook& Pipeline::hardware() {
  if (!hardware_) hardware_.emplace(cluster_->hardware());
  return *hardware_;
}

const CapacityFlags& Pipeline::capacity_flags() {
  CapacityFlags& flags = memory_flags_.capacity;
  if (std::exchange(has_read_profiles_, true)) return flags;
  const auto names_a_profile = [](const Job& job) {
    return !job.gpu_model.empty() || !job.cpu_model.empty();
  };
  const std::vector<Job>& jobs = cluster_->jobs();
  if (cluster_->hardware() != nullptr || std::any_of(jobs.begin(), jobs.end(), names_a_profile))
    add_profiles(*cluster_, hardware(), flags);
  if (options_.gpu && report_.cards.empty())
    flags.card = hardware().require(*options_.gpu, "--gpu").memory;
  return flags;
}

bool Pipeline::asks_for_verdict() {
  return Capacities(*cluster_, capacity_flags()).ask_for_verdict();
}

void Pipeline::expect_batch_search() {
  for (const auto* specs : {&options_.inputs, &options_.assumptions}) {
    for (const std::string& spec : *specs) {
      if (spec.find('B', spec.rfind('=')) != spec.npos)
        shape_flags_.batch = shape_flags_.batch.value_or(1);
    }
  }
}

void Pipeline::choose_cards(bool is_placed) {
  const std::vector<Job>& jobs = cluster_->jobs();
  if (std::none_of(jobs.begin(), jobs.end(),
                   [](const Job& job) { return job.gpus * job.tasks > 0; }))
    throw Error("--gpu", "the cluster has no GPU", "add --gpus 1, or GPUs to the cluster file");
  std::vector<CardFit>& cards = report_.cards =
      parse_cards(options_.gpu.value(), *cluster_, memory_flags_.capacity, hardware());
  ShapeFlags inputs = shape_flags_;
  inputs.batch = inputs.batch.value_or(1);
  if (is_placed) find_card_batches(memory_question(), inputs, cards);
  const CardFit& smallest = *std::min_element(cards.begin(), cards.end(),
                                              [](auto& a, auto& b) { return a.usable < b.usable; });
  memory_flags_.capacity.card = smallest.card->memory;
  if (options_.batch || !smallest.max_batch) return;
  report_.max_batch = smallest.max_batch;
  shape_flags_.batch =
      std::max(smallest.max_batch->batch.value_or(0), smallest.max_batch->multiple);
}

void Pipeline::judge_cards() { graphplace::judge_cards(memory_question(), shapes_, report_.cards); }

void Pipeline::estimate(bool is_strict, bool with_timeline) {
  const Machine& machine =
      machine_.emplace(*cluster_, HardwareChoice{hardware(), options_.gpu, is_strict});
  const StepModel model(
      *shaped_, steps_.front(),
      {machine, measured_ ? &*measured_ : nullptr, options_.sizes, options_.replicate});
  estimate_ = model.estimate({*shaped_, *cluster_, placement_, opened_.has_value()}, with_timeline);
  report_.estimate = &estimate_;
}

void Pipeline::simulate(bool with_timeline) {
  estimate(true, with_timeline);
  report_.diagnostics.append(estimate_.diagnostics);
}

void Pipeline::estimate_if_possible() {
  std::vector<Diagnostic>& warnings = report_.diagnostics.warnings;
  try {
    estimate(false, false);
  } catch (const Error& error) {
    if (options_.gpu || options_.profile) throw;
    return warnings.push_back({.code = "not_simulated",
                               .message = std::string("the step is not timed: ") + error.what(),
                               .fix = error.fix()});
  }
  // The audit of memory has said what is unknown.
  std::copy_if(estimate_.diagnostics.warnings.begin(), estimate_.diagnostics.warnings.end(),
               std::back_inserter(warnings),
               [](const Diagnostic& warning) { return warning.code != "unknown_time"; });
  if (machine_->unknown_gpu().empty()) return;
  warnings.push_back(
      {.code = "unknown_hardware",
       .message = fmt::format("there is no hardware profile '{}', so the step is timed on {}",
                              machine_->unknown_gpu(), kDefaultGpu),
       .fix = R"(pass --gpu CARD, or describe it under "hardware" in the cluster file)"});
}

// Advice is tried first.
void Pipeline::propose_partitions() {
  std::erase_if(optimum_.proposals, [&](const optimize::PartitionProposal& proposal) {
    Plan plan = plan_;
    plan.partition.push_back(
        parse_plan(R"({"partition": )" + proposal.rule() + "}", "the proposal").partition[0]);
    try {
      rewrite(file_, lowered_ ? *lowered_ : file_.model, plan, catalog_, shape_flags_);
      return false;
    } catch (const Error&) {
      return true;
    }
  });
  for (const optimize::PartitionProposal& proposal : optimum_.proposals)
    optimum_.diagnostics.warnings.push_back(proposal.warning());
}

const optimize::Optimum& Pipeline::optimize(const optimize::Settings& settings) {
  if (!cluster_) assume_cluster(graphplace::apply_plan(typed().model(), plan_, std::nullopt));
  capacity_flags();
  report_.optimum = &optimum_;
  if (!report_.diagnostics.errors.empty()) return optimum_;
  const optimize::Problem problem{typed(),
                                  plan_,
                                  plan_source_ ? &*plan_source_ : nullptr,
                                  *cluster_,
                                  options_.soft,
                                  *shaped_,
                                  shape_flags_,
                                  steps_,
                                  memory_flags_,
                                  {hardware(), options_.gpu},
                                  measured_ ? &*measured_ : nullptr};
  optimum_ = optimize::find_plan(problem, settings);
  if (optimum_.shortfall) optimize::advise(problem, settings, optimum_);
  propose_partitions();
  plan_ = optimum_.lower_bound ? parse_plan(optimum_.plan.text, "the new plan")
                               : extended(plan_, optimum_.plan.text);
  return optimum_;
}

}  // namespace graphplace::cli
