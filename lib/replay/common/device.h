#pragma once

#include <cstdio>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

#include "replay/common/abi.h"
#include "replay/common/conventions.h"

// The module's side of abi.h. A back end implements `Device` and `Job`, and throws when it fails.
namespace graphplace::replay {

class Job {
 public:
  virtual ~Job() = default;

  virtual double run() = 0;
  virtual void fetch() = 0;

  abi::Notes notes{};
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string hardware() const = 0;
  virtual abi::Card card() const { return {}; }
  virtual std::unique_ptr<Job> prepare(const abi::Request& request) = 0;
  // Sets `amount` as abi.h says.
  virtual std::unique_ptr<Job> prepare(abi::Probe probe, int64_t spare_bytes, double& amount) = 0;
};

// Refuses a job that would take `bytes` of host memory beside its buffers, if they are not free.
inline void require_spare(int64_t spare_bytes, int64_t bytes) {
  if (bytes > spare_bytes)
    throw std::runtime_error(too_large(bytes, spare_bytes, "working memory"));
}

inline void set_text(abi::Text* text, const char* value) {
  std::snprintf(text->chars, sizeof text->chars, "%s", value);
}

template <class Action>
bool succeeds(abi::Text* error, const Action& action) {
  try {
    action();
    return true;
  } catch (const std::exception& failure) {
    set_text(error, failure.what());
    return false;
  }
}

template <class ConcreteDevice>
const abi::Api* api_of() {
  static const abi::Api api = {
      .version = abi::kVersion,
      .request_bytes = sizeof(abi::Request),
      .open = [](int32_t threads, int32_t quota, abi::Text* hardware, abi::Text* error) -> void* {
        std::unique_ptr<Device> device;
        const bool opened = succeeds(error, [&] {
          device = std::make_unique<ConcreteDevice>(threads, quota);
          set_text(hardware, device->hardware().c_str());
        });
        return opened ? device.release() : nullptr;
      },
      .close = [](void* device) { delete static_cast<Device*>(device); },
      .card = [](void* device) { return static_cast<Device*>(device)->card(); },
      .prepare = [](void* device, const abi::Request* request, abi::Notes* notes,
                    abi::Text* error) -> void* {
        std::unique_ptr<Job> job;
        if (succeeds(error, [&] { job = static_cast<Device*>(device)->prepare(*request); })) {
          *notes = job->notes;
        }
        return job.release();
      },
      .prepare_probe = [](void* device, abi::Probe probe, int64_t spare_bytes, double* amount,
                          abi::Text* error) -> void* {
        std::unique_ptr<Job> job;
        succeeds(error,
                 [&] { job = static_cast<Device*>(device)->prepare(probe, spare_bytes, *amount); });
        return job.release();
      },
      .run =
          [](void* job, double* seconds, abi::Text* error) {
            return succeeds(error, [&] { *seconds = static_cast<Job*>(job)->run(); });
          },
      .fetch =
          [](void* job, abi::Text* error) {
            return succeeds(error, [&] { static_cast<Job*>(job)->fetch(); });
          },
      .release = [](void* job) { delete static_cast<Job*>(job); },
  };
  return &api;
}

}  // namespace graphplace::replay

// Each module defines this, and exports nothing else.
extern "C" [[gnu::visibility("default")]] const graphplace::replay::abi::Api*
graphplace_replay_module();
