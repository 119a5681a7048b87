#include "engine/engine.h"

#include <functional>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/model/arena.h"
#include "engine/model/images.h"
#include "engine/model/inputs.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/support/overload.h"

namespace qconv {
namespace {

// Whether another device could have spared a request this error.
bool IsDeviceFailure(const absl::Status& status) {
  return !status.ok() && !IsOverload(status) && !absl::IsCancelled(status) &&
         !absl::IsDeadlineExceeded(status);
}

int64_t UncachedBytes(const ModelHandle& model) {
  return model == nullptr ? 0 : model->uncached_bytes();
}

// How the ids of the variants of `model` begin.
std::string VariantPrefix(const ServedModel& model) {
  return absl::StrCat(model.id(), "/");
}

}  // namespace

// A checked request, and what must live while it is queued and running.
struct Engine::Execution {
  RunRequest request;
  RunCallback done;
  Route route;
  std::shared_ptr<const qconv::Plan> plan;
  std::optional<RequestImages> images;
};

Engine::Engine(std::vector<std::unique_ptr<Device>> devices,
               const EngineOptions& options, Clock& clock)
    : devices_(std::move(devices)),
      limits_(options.limits),
      clock_(clock),
      router_(devices_, clock),
      uncached_(options.uncached_model_bytes,
                "bytes of models outside the caches"),
      models_(options.model_cache_bytes,
              std::bind_front(&Engine::OnModelLeft, this)),
      layers_(options.layer_cache_bytes,
              [this](const ServedModel& model, ModelStore::Departure) {
                Recount(model);
                DropVariants(model);
              }),
      plans_(options.plan_cache_bytes, options.limits) {
  CHECK(!devices_.empty() && !devices_[kHostDevice]->info().is_accelerator);
  for (const std::unique_ptr<Device>& device : devices_) {
    batchers_.push_back(
        std::make_unique<Batcher>(*device, options.batch, clock));
    loaders_.push_back(std::make_unique<WorkerPool>(device->preparers()));
  }
}

Engine::~Engine() {
  const std::lock_guard lock(closing_mutex_);
  closing_ = true;
  for (const std::unique_ptr<Device>& device : devices_)
    device->StopPreparing();
}

int64_t Engine::HeldBytes() const {
  return models_.used_bytes() + layers_.used_bytes() + plans_.used_bytes() +
         uncached_.used();
}

void Engine::Load(LoadRequest request, LoadCallback done) {
  ModelHandle held = FindHeld(request);
  const absl::StatusOr<Route> route =
      router_.Select(request.device, held.get());
  if (!route.ok()) return done(route.status());
  if (held != nullptr && held->prepared(*devices_[route->device]) != nullptr) {
    absl::StatusOr<ModelHandle> retained = Retain(request, held);
    Recount(*held);
    return done(std::move(retained));
  }
  std::string key = request.id;
  loaders_[route->device]->Post(
      [this, route = *route, request = std::move(request),
       done = std::move(done)]() mutable {
        done(UnlessOutOfMemory([&] { return CheckAndPack(request, route); }));
      },
      std::move(key));
}

void Engine::LoadSelection(ModelHandle model, const SelectionSpec& selection,
                           std::string device, Cancellation cancellation,
                           LoadCallback done) {
  absl::StatusOr<Selection> checked =
      Selection::Create(*model->model()->source, selection);
  if (!checked.ok()) return done(checked.status());
  std::string id = VariantPrefix(*model) + checked->Key();
  Load({.id = std::move(id),
        .name = "",
        .retention = Retention::kLayer,
        .describe = nullptr,
        .base = std::move(model),
        .selection = *std::move(checked),
        .device = std::move(device),
        .cancellation = cancellation},
       std::move(done));
}

void Engine::Prepare(ModelHandle model, Cancellation cancellation,
                     LoadCallback done) {
  const absl::StatusOr<Route> route = router_.Select("", model.get());
  if (!route.ok()) return done(route.status());
  PackInBackground(model, *route);
  if (model->prepared(*devices_[route->device]) != nullptr) {
    return done(std::move(model));
  }
  std::string key = model->id();
  loaders_[route->device]->Post(
      [this, route = *route, model = std::move(model), cancellation,
       done = std::move(done)]() mutable {
        absl::Status packed = cancellation.Check(clock_.Now());
        if (Reservation memory(uncached_); packed.ok())
          packed = PackOrFallBack(*model, route, memory);
        if (!packed.ok()) return done(std::move(packed));
        done(std::move(model));
      },
      std::move(key));
}

absl::StatusOr<PlannedRun> Engine::Plan(RunRequest request) {
  PlannedRun run;
  const Model& graph = *request.model->model();
  QCONV_ASSIGN_OR_RETURN(run.route,
                         router_.Select(request.device, request.model.get()));
  QCONV_ASSIGN_OR_RETURN(request.inputs,
                         BindInputs(graph, std::move(request.inputs)));
  QCONV_ASSIGN_OR_RETURN(run.plan, plans_.Get(*request.model, request.inputs));
  const int64_t batch = request.inputs.front().info.shape[0];
  QCONV_ASSIGN_OR_RETURN(run.outputs, run.plan->Outputs(graph, batch, limits_));
  run.working_bytes = RequestImages::SizeBytes(graph, *run.plan, batch);
  if (run.route.device == kHostDevice &&
      run.plan->intermediate_bytes > kUncountedArenaBytes)
    run.working_bytes += run.plan->intermediate_bytes;
  run.request = std::move(request);
  return run;
}

void Engine::Submit(PlannedRun run, const OutputBuffers& outputs,
                    RunCallback done) {
  auto execution =
      std::make_unique<Execution>(std::move(run.request), std::move(done),
                                  std::move(run.route), std::move(run.plan));
  const RunRequest& request = execution->request;
  absl::Status listed = UnlessOutOfMemory([&] {
    execution->images.emplace(*request.model->model(), *execution->plan,
                              request.inputs, outputs,
                              request.cancellation.flag, request.times);
    return absl::OkStatus();
  });
  if (!listed.ok()) return execution->done(std::move(listed));

  PackInBackground(request.model, execution->route);
  const int device = execution->route.device;
  router_.AddLoad(device, std::ssize(execution->images->images()));
  if (execution->request.model->prepared(*devices_[device]) != nullptr) {
    return Enqueue(std::move(execution));
  }
  PackAndEnqueue(std::move(execution));
}

void Engine::DropCancelled() {
  for (const std::unique_ptr<Batcher>& batcher : batchers_) {
    batcher->DropCancelled();
  }
}

ModelStore& Engine::StoreFor(Retention retention) {
  return retention == Retention::kLayer ? layers_ : models_;
}

void Engine::OnModelLeft(const ServedModel& model,
                         ModelStore::Departure departure) {
  Recount(model);
  DropVariants(model);
  if (departure == ModelStore::Departure::kDeleted) {
    // A caller may have sent a copy before the model was created.
    layers_.Delete({.text = model.id()}).IgnoreError();
    return;
  }
  ++eviction_count_;
  LOG(WARNING) << "evicted the unnamed model " << model.id() << " of "
               << model.SizeBytes()
               << " bytes, to stay within --model_cache_bytes";
}

void Engine::DropVariants(const ServedModel& model) {
  layers_.DeleteWithPrefix(VariantPrefix(model));
}

ModelHandle Engine::FindHeld(const LoadRequest& request) {
  ModelHandle stored =
      StoreFor(request.retention).Find({.text = request.id}).value_or(nullptr);
  if (stored != nullptr || request.retention != Retention::kLayer)
    return stored;
  const std::lock_guard lock(unstored_mutex_);
  const auto found = unstored_.find(request.id);
  return found == unstored_.end() ? nullptr : found->second.lock();
}

void Engine::Recount(const ServedModel& model) {
  // The lock keeps an older answer from being applied after a newer one.
  const std::lock_guard lock(unstored_mutex_);
  model.CountAgainst(models_.Has(model) || layers_.Has(model) ? nullptr
                                                              : &uncached_);
}

absl::StatusOr<ModelHandle> Engine::CheckAndPack(LoadRequest& request,
                                                 const Route& route) {
  QCONV_RETURN_IF_ERROR(request.cancellation.Check(clock_.Now()));
  QCONV_RETURN_IF_ERROR(
      StoreFor(request.retention).CheckName(request.id, request.name));
  ModelHandle model = FindHeld(request);
  Reservation memory(uncached_,
                     UncachedBytes(model) + UncachedBytes(request.base));
  if (model == nullptr) {
    QCONV_ASSIGN_OR_RETURN(model, Check(request, memory));
  }
  QCONV_RETURN_IF_ERROR(PackOrFallBack(*model, route, memory));
  QCONV_ASSIGN_OR_RETURN(model, Retain(request, std::move(model)));
  Recount(*model);
  PackInBackground(model, route);
  return model;
}

absl::StatusOr<ModelHandle> Engine::Check(LoadRequest& request,
                                          Reservation& memory) {
  Limits limits = limits_;
  limits.memory = &memory;
  QCONV_ASSIGN_OR_RETURN(
      Model checked,
      request.base == nullptr
          ? Model::Create(request.describe(), limits)
          : request.base->model()->With(request.selection, limits));
  return std::make_shared<ServedModel>(request.id, std::move(checked));
}

void Engine::PackInBackground(const ModelHandle& model, const Route& route) {
  if (!route.unready) return;
  const int device = *route.unready;
  const std::lock_guard lock(closing_mutex_);
  if (closing_ || !model->BeginPacking(*devices_[device])) return;
  // A model that has left by its turn needs no packing.
  loaders_[device]->Post(
      [this, device, waiting = std::weak_ptr(model)] {
        const ModelHandle held = waiting.lock();
        if (held == nullptr) return;
        // Later requests learn of a failure, as the model's refusal.
        Reservation memory(uncached_);
        Pack(*held, {.device = device, .may_fall_back = true}, memory)
            .IgnoreError();
        held->EndPacking(*devices_[device]);
      },
      model->id());
}

absl::Status Engine::PackOrFallBack(ServedModel& model, const Route& route,
                                    Reservation& memory) {
  absl::Status packed = Pack(model, route, memory);
  if (!packed.ok() && route.may_fall_back)
    packed = Pack(model, Route(), memory);
  return packed;
}

absl::Status Engine::Pack(ServedModel& model, const Route& route,
                          Reservation& memory) {
  Device& device = *devices_[route.device];
  if (model.prepared(device) != nullptr) return absl::OkStatus();
  // Those that waited behind a failure need not repeat it.
  if (route.may_fall_back)
    QCONV_RETURN_IF_ERROR(model.Refusal(device, clock_.Now()));
  Limits limits = limits_;
  limits.memory = &memory;
  absl::StatusOr<std::unique_ptr<PreparedModel>> prepared =
      UnlessOutOfMemory([&] { return device.Prepare(model.model(), limits); });
  if (!prepared.ok()) {
    model.AddRefusal(device, prepared.status(), clock_.Now());
    return prepared.status();
  }
  model.AddPrepared(device, *std::move(prepared));
  models_.Remeasure(model.id());
  layers_.Remeasure(model.id());
  return absl::OkStatus();
}

absl::StatusOr<ModelHandle> Engine::Retain(const LoadRequest& request,
                                           ModelHandle model) {
  absl::Status stored =
      StoreFor(request.retention)
          .Add(model, request.name, request.retention == Retention::kPinned);
  // A layer that is too large for its cache still runs.
  if (!stored.ok()) {
    if (request.retention != Retention::kLayer) return stored;
    const std::lock_guard lock(unstored_mutex_);
    std::erase_if(unstored_,
                  [](const auto& entry) { return entry.second.expired(); });
    unstored_[request.id] = model;
  }
  if (request.base != nullptr) {
    // The base may have left while its variant was being packed.
    const ModelReference base = {.text = request.base->id()};
    if (!models_.Find(base).ok() && !layers_.Find(base).ok()) {
      DropVariants(*request.base);
    }
  }
  return model;
}

void Engine::PackAndEnqueue(std::unique_ptr<Execution> execution) {
  execution->request.may_run_on_caller = false;  // A loader has other work.
  ServedModel& model = *execution->request.model;
  WorkerPool& loaders = *loaders_[execution->route.device];
  loaders.Post(
      [this, &model, execution = std::move(execution)]() mutable {
        absl::Status packed =
            execution->request.cancellation.Check(clock_.Now());
        if (Reservation memory(uncached_, model.uncached_bytes()); packed.ok())
          packed = Pack(model, execution->route, memory);
        if (!packed.ok())
          return Finish(std::move(execution), std::move(packed));
        Enqueue(std::move(execution));
      },
      model.id());
}

void Engine::Enqueue(std::unique_ptr<Execution> execution) {
  const int device = execution->route.device;
  Job job = {.model = execution->request.model->prepared(*devices_[device]),
             .plan = execution->plan.get(),
             .estimate = &execution->request.model->estimate(*devices_[device]),
             .images = execution->images->images(),
             .cancellation = execution->request.cancellation,
             .priority = execution->request.priority,
             .may_run_on_caller = execution->request.may_run_on_caller};
  job.done = [this, execution = std::move(execution)](
                 absl::StatusOr<RunStats> stats) mutable {
    Finish(std::move(execution), std::move(stats));
  };
  batchers_[device]->Submit(std::move(job));
}

void Engine::Finish(std::unique_ptr<Execution> execution,
                    absl::StatusOr<RunStats> stats) {
  Route& route = execution->route;
  router_.AddLoad(route.device, -std::ssize(execution->images->images()));
  if (route.may_fall_back && IsDeviceFailure(stats.status())) {
    const std::lock_guard lock(closing_mutex_);
    if (!closing_) {
      if (execution->request.times != nullptr)
        execution->request.times->clear();
      route = {.fallback_cause = stats.status()};
      router_.AddLoad(route.device, std::ssize(execution->images->images()));
      return PackAndEnqueue(std::move(execution));
    }
  }
  if (stats.ok()) {
    execution->images->Finish();
    stats->fallback_cause = route.fallback_cause;
    if (!route.fallback_cause.ok()) ++fallback_count_;
  }
  execution->done(std::move(stats));
}

}  // namespace qconv
