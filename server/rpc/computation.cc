#include "server/rpc/computation.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/graph/graph.h"
#include "engine/support/overload.h"

namespace qconv::server {
namespace {

// A cache line, so that vector stores do not straddle two.
constexpr int64_t kAlignment = 64;

int64_t NanosecondsSince(Time start) {
  return std::chrono::nanoseconds(SteadyNow() - start).count();
}

// Whether `selection` asks for more than a plain run of `model` returns.
bool LooksInside(const SelectionSpec& selection, const Model& model) {
  absl::flat_hash_set<std::string_view> outputs;
  for (const int output : model.outputs) {
    outputs.insert(model.values[output].name);
  }
  const auto is_inner = [&outputs](std::string_view name) {
    return !outputs.contains(name);
  };
  const Graph& graph = *model.source;
  return !selection.accumulators.empty() ||
         std::ranges::any_of(selection.tensors, is_inner) ||
         (selection.all_tensors &&
          std::ranges::any_of(graph.nodes, [&](const GraphNode& node) {
            return is_inner(graph.tensors[node.output].name);
          }));
}

}  // namespace

absl::Status Admit(PendingRequest& pending, Priority priority) {
  QCONV_RETURN_IF_ERROR(pending.slot().Grow(0, priority));
  return pending.memory().Grow(0, priority);
}

void Computation::Start(Engine& engine,
                        std::shared_ptr<Computation> computation) {
  absl::StatusOr<RunSpec> spec = computation->Decode();
  if (!spec.ok()) return computation->Fail(std::move(spec).status());
  if (spec->selection.empty()) {
    // A stream's later messages may be waiting to join the batch.
    const bool on_caller = !computation->pending_.on_stream();
    return Submit(engine, std::move(computation), *std::move(spec), on_caller);
  }
  absl::Status allowed = computation->CheckRights(*spec);
  if (!allowed.ok()) return computation->Fail(std::move(allowed));
  const SelectionSpec selection = std::move(spec->selection);
  const std::string device(spec->device);
  const Cancellation cancellation = computation->CancellationOf(*spec);
  engine.LoadSelection(computation->model_, selection, device, cancellation,
                       [&engine, computation, spec = *std::move(spec)](
                           absl::StatusOr<ModelHandle> selected) mutable {
                         if (!selected.ok())
                           return computation->Fail(selected.status());
                         computation->selected_ = *std::move(selected);
                         Submit(engine, std::move(computation), std::move(spec),
                                /*on_caller=*/false);
                       });
}

void Computation::Submit(Engine& engine,
                         std::shared_ptr<Computation> computation, RunSpec spec,
                         bool on_caller) {
  Computation& self = *computation;
  absl::StatusOr<PlannedRun> run =
      engine.Plan({.model = self.selected_,
                   .inputs = std::move(spec.inputs),
                   .device = std::string(spec.device),
                   .cancellation = self.CancellationOf(spec),
                   .priority = self.priority_,
                   .times = spec.times ? &self.times_ : nullptr,
                   .may_run_on_caller = on_caller});
  if (!run.ok()) return self.Fail(std::move(run).status());
  const absl::StatusOr<OutputBuffers> outputs = self.FindMemory(*run);
  if (!outputs.ok()) return self.Fail(outputs.status());
  engine.Submit(*std::move(run), *outputs,
                [computation = std::move(computation)](
                    const absl::StatusOr<RunStats>& stats) {
                  if (!stats.ok()) return computation->Fail(stats.status());
                  computation->Succeed(*stats);
                });
}

// A layer's inputs and results give away its weights in a few dozen runs.
absl::Status Computation::CheckRights(const RunSpec& spec) const {
  if (spec.has_model || pending_.record().caller().role == Role::kAdmin ||
      !LooksInside(spec.selection, *model_->model())) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      "a model's inner tensors and accumulators need a token from the server's "
      "--admin_token_file, or the model itself in a Run request");
}

Cancellation Computation::CancellationOf(const RunSpec& spec) const {
  const auto [deadline, flag] = pending_.cancellation();
  return {std::min(deadline, spec.deadline), flag};
}

absl::StatusOr<TensorMemory> Computation::Allocate(int64_t size_bytes) {
  QCONV_RETURN_IF_ERROR(pending_.memory().Grow(size_bytes, priority_));
  void* const data =
      std::aligned_alloc(kAlignment, RoundUp(size_bytes, kAlignment));
  if (data == nullptr) {
    return OverloadError(
        absl::StrCat("it cannot allocate ", size_bytes, " bytes"));
  }
  return TensorMemory{std::span(static_cast<uint8_t*>(data), size_bytes),
                      grpc::Slice(data, size_bytes, std::free)};
}

absl::StatusOr<TensorMemory> Computation::Share(std::string field,
                                                SharedRange range,
                                                int64_t size_bytes) {
  QCONV_ASSIGN_OR_RETURN(const std::span<uint8_t> bytes,
                         shared_tensors_.AddOutput(
                             std::move(field), std::move(range), size_bytes));
  return TensorMemory{.bytes = bytes};
}

absl::StatusOr<OutputBuffers> Computation::FindMemory(PlannedRun& run) {
  QCONV_RETURN_IF_ERROR(pending_.memory().Grow(run.working_bytes, priority_));
  outputs_ = std::move(run.outputs);
  OutputBuffers buffers;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    QCONV_ASSIGN_OR_RETURN(TensorMemory memory, PlaceOutput(i));
    buffers.push_back(memory.bytes);
    output_memory_.push_back(std::move(memory));
  }
  QCONV_RETURN_IF_ERROR(shared_tensors_.CheckOverlap());
  return buffers;
}

std::vector<std::string> Computation::Warnings(const RunStats& stats) const {
  std::vector<std::string> warnings = selected().warnings;
  if (!stats.fallback_cause.ok()) {
    warnings.push_back(
        absl::StrCat("ran on ", stats.device,
                     " after a failure: ", stats.fallback_cause.message()));
  }
  return warnings;
}

void Computation::Succeed(const RunStats& stats) {
  // First, as it may write to shared memory too.
  WireMessage reply = Encode(stats);
  absl::Status intact = shared_tensors_.CheckIntact();
  if (!intact.ok()) return Fail(std::move(intact));

  pending_.ReportRun(stats);
  RunTotals& totals = model_->totals();
  ++totals.successes;
  totals.images += outputs_.front().shape.front();
  if (stats.leads_batch) ++totals.batches;
  totals.success_nanoseconds += NanosecondsSince(pending_.start());
  totals.queue_nanoseconds += stats.queue_time.count();
  totals.compute_nanoseconds += stats.compute_time.count();
  totals.last_run_unix_milliseconds = absl::ToUnixMillis(absl::Now());
  Finish(std::move(reply));
}

void Computation::Fail(absl::Status status) {
  RunTotals& totals = model_->totals();
  ++totals.failures;
  totals.failure_nanoseconds += NanosecondsSince(pending_.start());
  Finish(std::move(status));
}

void Computation::Finish(Reply reply) {
  // Before the client can see the reply, so that its next request finds the
  // mappings idle and may take their places.
  shared_tensors_ = {};
  pending_.Finish(std::move(reply));
}

}  // namespace qconv::server
