#include "analysis/memory/ledger.h"

#include <algorithm>
#include <map>

namespace graphplace {
namespace {

// Keeps the highest moment of each stretch, and the end.
std::vector<Moment> thinned(const std::vector<Moment>& moments) {
  constexpr size_t kMostMoments = 200;
  if (moments.size() <= kMostMoments) return moments;
  std::vector<Moment> kept;
  const auto boundary = [&](size_t stretch) {
    return moments.begin() +
           static_cast<ptrdiff_t>((moments.size() - 1) * stretch / (kMostMoments - 1));
  };
  for (size_t stretch = 0; stretch + 1 < kMostMoments; ++stretch) {
    kept.push_back(
        *std::max_element(boundary(stretch), boundary(stretch + 1),
                          [](const Moment& a, const Moment& b) { return a.bytes < b.bytes; }));
  }
  kept.push_back(moments.back());
  return kept;
}

}  // namespace

BufferId Ledger::allocate(Size size, DeviceId device, Port tensor, Purpose purpose) {
  if (!size.is_exact()) leave_out(device, tensor, size.most.has_value());
  const int64_t bytes = extent_ == Extent::most ? size.most.value_or(size.least) : size.least;
  buffers_.push_back({bytes, device, 1, tensor, purpose, purpose, ++time_});
  change(device, bytes);
  return static_cast<BufferId>(buffers_.size()) - 1;
}

BufferId Ledger::overwrite(BufferId old, Port tensor, Purpose purpose) {
  if (const auto shadow = shadows_.extract(old)) release(shadow.mapped());
  Buffer heir{buffers_[old].bytes, buffers_[old].device, 1, tensor, purpose, purpose, ++time_};
  buffers_[old].freed = time_;
  buffers_.push_back(heir);
  return static_cast<BufferId>(buffers_.size()) - 1;
}

BufferId Ledger::hold(BufferId id) {
  if (id >= 0) ++buffers_[id].holders;
  return id;
}

void Ledger::release(BufferId id) {
  if (id < 0) return;
  for (std::vector<BufferId> pending;; id = pending.back(), pending.pop_back()) {
    if (id >= 0 && --buffers_[id].holders == 0 && buffers_[id].freed == kNever) {
      buffers_[id].freed = ++time_;
      change(buffers_[id].device, -buffers_[id].bytes);
      if (const auto shadow = shadows_.extract(id)) pending.push_back(shadow.mapped());
      if (const auto found = items_.find(id); found != items_.end()) {
        pending.insert(pending.end(), found->second.begin(), found->second.end());
        items_.erase(found);
      }
    }
    if (pending.empty()) return;
  }
}

void Ledger::repurpose(BufferId id, Purpose purpose) {
  if (id < 0 || buffers_[id].repurposed != kNever) return;
  buffers_[id].later_purpose = purpose;
  buffers_[id].repurposed = ++time_;
}

void Ledger::weigh(BufferId id, int64_t count) {
  if (count == 1 || shadows_.contains(id)) return;
  const BufferId shadow = allocate(Size::exactly(bytes_with_items(id)) * (count - 1), device(id),
                                   tensor(id), Purpose::loop);
  shadows_[id] = shadow;
}

void Ledger::credit(DeviceId device, int64_t bytes) {
  accounts_[device].credit = saturating_sum(accounts_[device].credit, bytes);
}

void Ledger::leave_out(DeviceId device, Port tensor, bool is_bounded) {
  accounts_[device].activity.left_out.add(tensor, is_bounded);
}

int64_t Ledger::bytes_with_items(BufferId id) const {
  int64_t total = 0;
  std::set<BufferId> seen;
  for (std::vector<BufferId> pending = {id}; !pending.empty();) {
    const BufferId next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    total = saturating_sum(total, bytes(next));
    if (const auto shadow = shadows_.find(next); shadow != shadows_.end())
      pending.push_back(shadow->second);
    if (const auto found = items_.find(next); found != items_.end())
      pending.insert(pending.end(), found->second.begin(), found->second.end());
  }
  return total;
}

void Ledger::change(DeviceId device, int64_t bytes) {
  if (bytes == 0) return;
  Account& account = accounts_[device];
  Activity& activity = account.activity;
  // The total may have saturated.
  account.held = std::max<int64_t>(saturating_sum(account.held, bytes), 0);
  const int64_t own = std::max<int64_t>(account.held - account.credit, 0);
  if (own > activity.peak.least) {
    activity.peak = Size::exactly(own);
    activity.peak_at = node_;
    account.peak_time = time_;
  }
  if (activity.timeline.empty() || activity.timeline.back().position != position_)
    activity.timeline.push_back({position_, node_, own});
  activity.timeline.back().bytes = std::max(activity.timeline.back().bytes, own);
}

std::vector<Activity> Ledger::close() && {
  std::vector<std::map<std::pair<Port, Purpose>, int64_t>> live(accounts_.size());
  for (const Buffer& buffer : buffers_) {
    const int64_t time = accounts_[buffer.device].peak_time;
    if (buffer.bytes == 0 || buffer.born > time || buffer.freed <= time) continue;
    int64_t& bytes = live[buffer.device][{
        buffer.tensor, buffer.repurposed <= time ? buffer.later_purpose : buffer.purpose}];
    bytes = saturating_sum(bytes, buffer.bytes);
  }
  std::vector<Activity> activities;
  for (Account& account : accounts_) {
    Activity& activity = account.activity;
    for (const auto& [key, bytes] : live[activities.size()])
      activity.live.push_back({key.first, key.second, bytes});
    // What is about to become a variable is counted as one.
    std::stable_partition(activity.live.begin(), activity.live.end(),
                          [](const LiveTensor& each) { return each.purpose == Purpose::update; });
    for (LiveTensor& each : activity.live) {
      const int64_t covered = std::min(each.bytes, account.credit);
      account.credit -= covered;
      each.bytes -= covered;
      int64_t& part = activity.by_purpose[static_cast<size_t>(each.purpose)];
      part = saturating_sum(part, each.bytes);
    }
    std::erase_if(activity.live, [](const LiveTensor& each) { return each.bytes == 0; });
    std::stable_sort(activity.live.begin(), activity.live.end(),
                     [](const LiveTensor& a, const LiveTensor& b) { return a.bytes > b.bytes; });
    activity.timeline = thinned(activity.timeline);
    activities.push_back(std::move(activity));
  }
  return activities;
}

}  // namespace graphplace
