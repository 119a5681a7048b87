// Takes a request from its tensors to a batch on a device.
//
// Nothing here blocks its caller unless it asks for that. A callback is called
// exactly once, on any thread and perhaps before the method returns, and must
// not block. With its model in memory, a request changes threads at most once:
// to its device's batcher.

#ifndef QCONV_ENGINE_ENGINE_H_
#define QCONV_ENGINE_ENGINE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/graph/spec.h"
#include "engine/options.h"
#include "engine/scheduling/batcher.h"
#include "engine/scheduling/device_router.h"
#include "engine/store/model_store.h"
#include "engine/store/plan_cache.h"
#include "engine/store/served_model.h"
#include "engine/support/clock.h"
#include "engine/support/priority.h"
#include "engine/support/quota.h"
#include "engine/support/worker_pool.h"
#include "engine/tensor/tensor.h"

namespace qconv {

enum class Retention {
  kLayer,    // In a cache of its own, which clients do not see.
  kCreated,  // In models(), until it is deleted or evicted.
  kPinned,   // In models(), until its SetVersions leaves it out.
};

// What it borrows must live until its callback is called.
struct LoadRequest {
  // A hash of the content.
  std::string id;
  // To bind to the model. May be empty.
  std::string name;
  Retention retention = Retention::kCreated;
  // Called only if the engine does not hold `id`.
  absl::AnyInvocable<ModelSpec()> describe;
  // If set, the model is this one with `selection`, and is not described.
  ModelHandle base = nullptr;
  Selection selection = {};
  // The device to pack it for; empty for the default.
  std::string device;
  Cancellation cancellation;
};

using LoadCallback = absl::AnyInvocable<void(absl::StatusOr<ModelHandle>)>;

// Per output of a model.
using OutputBuffers = std::vector<std::span<uint8_t>>;

// What it borrows must live until its callback is called.
struct RunRequest {
  ModelHandle model;
  std::vector<TensorView> inputs;
  // Empty for the default.
  std::string device;
  Cancellation cancellation;
  Priority priority = Priority::kNormal;
  // Receives each kernel's time. May be null.
  std::vector<KernelTime>* times = nullptr;
  // As in Job.
  bool may_run_on_caller = false;
};

// A request that has passed every check, and waits for memory.
struct PlannedRun {
  // What its caller must provide memory for.
  std::vector<TensorInfo> outputs;
  // What the engine will take for it, such as realigned copies of BIT tensors
  // and large intermediate tensors.
  int64_t working_bytes = 0;

  // The rest is the engine's.
  RunRequest request;
  Route route;
  std::shared_ptr<const Plan> plan;
};

class Engine {
 public:
  // The first device is the host. Requests that name no device go to the
  // accelerators, and to the host if there is none, if one fails them, or until
  // one has packed their model.
  Engine(std::vector<std::unique_ptr<Device>> devices,
         const EngineOptions& options, Clock& clock = Clock::Steady());
  ~Engine();

  const std::vector<std::unique_ptr<Device>>& devices() const {
    return devices_;
  }
  const Device& default_device() const { return *devices_[router_.Default()]; }
  // The requests that the host has run because an accelerator failed.
  int64_t fallback_count() const { return fallback_count_; }
  // The unnamed models that have left models() to make room.
  int64_t eviction_count() const { return eviction_count_; }
  const Limits& limits() const { return limits_; }
  ModelStore& models() { return models_; }
  ModelStore& layers() { return layers_; }
  const PlanCache& plans() const { return plans_; }
  const Quota& uncached_models() const { return uncached_; }
  // All the memory that its models and plans are counted at.
  int64_t HeldBytes() const;

  // Checks, packs and stores a model, skipping whichever has been done. Loads
  // of one id for one device wait for each other, so they do that work once.
  void Load(LoadRequest request, LoadCallback done);

  // Loads the form of `model` that also returns `selection`: its tensors, then
  // its accumulators, after the model's outputs. That variant is cached among
  // layers() for no longer than the engine holds `model`.
  void LoadSelection(ModelHandle model, const SelectionSpec& selection,
                     std::string device, Cancellation cancellation,
                     LoadCallback done);

  // Packs `model` for the default device, so that no run has to wait for that.
  // It stores nothing, and so cannot bring back a model that has been deleted.
  void Prepare(ModelHandle model, Cancellation cancellation, LoadCallback done);

  // A run takes two calls. Between them its caller finds memory for it, or
  // drops it at no cost. `outputs` need no initialization, and must live until
  // `done` is called.
  absl::StatusOr<PlannedRun> Plan(RunRequest request);
  void Submit(PlannedRun run, const OutputBuffers& outputs, RunCallback done);

  // Call it after setting a Cancellation's flag, to answer that request without
  // waiting for its device.
  void DropCancelled();

 private:
  struct Execution;

  ModelStore& StoreFor(Retention retention);
  void OnModelLeft(const ServedModel& model, ModelStore::Departure departure);
  void DropVariants(const ServedModel& model);

  // These are slow, and run on `loaders_` under the model's id. They count what
  // they make in `memory`.
  absl::StatusOr<ModelHandle> CheckAndPack(LoadRequest& request,
                                           const Route& route);
  absl::StatusOr<ModelHandle> Check(LoadRequest& request, Reservation& memory);
  absl::Status PackOrFallBack(ServedModel& model, const Route& route,
                              Reservation& memory);
  absl::Status Pack(ServedModel& model, const Route& route,
                    Reservation& memory);

  // Null unless a store or a request has the model.
  ModelHandle FindHeld(const LoadRequest& request);
  // Counts the model against `uncached_` if no store has it.
  void Recount(const ServedModel& model);
  absl::StatusOr<ModelHandle> Retain(const LoadRequest& request,
                                     ModelHandle model);
  // Packs `model` for the route's unready device, if it has one.
  void PackInBackground(const ModelHandle& model, const Route& route);

  void PackAndEnqueue(std::unique_ptr<Execution> execution);
  void Enqueue(std::unique_ptr<Execution> execution);
  // Answers the request, or moves it to the host.
  void Finish(std::unique_ptr<Execution> execution,
              absl::StatusOr<RunStats> stats);

  // Each member may use those above it until it is destroyed.
  const std::vector<std::unique_ptr<Device>> devices_;
  const Limits limits_;
  Clock& clock_;
  DeviceRouter router_;
  std::atomic<int64_t> fallback_count_ = 0;
  std::atomic<int64_t> eviction_count_ = 0;
  Quota uncached_;
  // Layers that are too large for their cache, so that requests share them.
  std::mutex unstored_mutex_;
  std::map<std::string, std::weak_ptr<ServedModel>> unstored_;
  ModelStore models_;
  ModelStore layers_;
  PlanCache plans_;
  // A batch may fail when the host's loaders are already gone.
  std::mutex closing_mutex_;
  bool closing_ = false;
  // Per device, so that one that builds kernels holds up no other.
  std::vector<std::unique_ptr<Batcher>> batchers_;
  std::vector<std::unique_ptr<WorkerPool>> loaders_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_ENGINE_H_
