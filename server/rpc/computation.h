// The path of a run from its inputs to its reply, which every protocol shares.

#ifndef QCONV_SERVER_RPC_COMPUTATION_H_
#define QCONV_SERVER_RPC_COMPUTATION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "grpcpp/support/slice.h"
#include "server/shared_memory/mapping.h"
#include "server/shared_memory/shared_tensors.h"
#include "server/transport/pending_request.h"

namespace qconv::server {

// A request is first admitted before its priority is known. This holds it to
// that priority's share of the limits.
absl::Status Admit(PendingRequest& pending, Priority priority);

// What a request asks of a model. It borrows from the request.
struct RunSpec {
  std::vector<TensorView> inputs;
  std::string_view device;
  // Returned after the model's outputs.
  SelectionSpec selection = {};
  // Whether the request has the model inside, so that its caller knows the
  // weights already.
  bool has_model = false;
  bool times = false;
  // It must start by then, as well as by the deadline of its call.
  Time deadline = Time::max();
};

// Memory for one tensor. A device writes into the very bytes that gRPC sends,
// or that the client reads.
struct TensorMemory {
  std::span<uint8_t> bytes;
  // Owns `bytes`. It is empty if they are in shared memory.
  grpc::Slice slice;
};

// One run. A protocol says how its request is read and its reply is written.
class Computation {
 public:
  // Finishes the computation's request, with the reply or with an error.
  static void Start(Engine& engine, std::shared_ptr<Computation> computation);

  virtual ~Computation() = default;

 protected:
  // `pending` has been admitted at `priority`.
  Computation(PendingRequest& pending, Priority priority, ModelHandle model)
      : pending_(pending), priority_(priority), model_(std::move(model)) {}

  // These three are called in this order, until one fails.
  virtual absl::StatusOr<RunSpec> Decode() = 0;
  // For each of outputs() in turn.
  virtual absl::StatusOr<TensorMemory> PlaceOutput(size_t index) = 0;
  virtual WireMessage Encode(const RunStats& stats) = 0;

  // Uninitialized, and counted against the server's memory.
  absl::StatusOr<TensorMemory> Allocate(int64_t size_bytes);
  // The first `size_bytes` of `range`, which errors call `field`.
  absl::StatusOr<TensorMemory> Share(std::string field, SharedRange range,
                                     int64_t size_bytes);

  PendingRequest& pending() const { return pending_; }
  SharedTensors& shared_tensors() { return shared_tensors_; }
  const ServedModel& model() const { return *model_; }
  // The form of the model that runs, which also has the selection as outputs.
  const Model& selected() const { return *selected_->model(); }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  TensorMemory& output_memory(size_t index) { return output_memory_[index]; }
  std::span<const KernelTime> times() const { return times_; }
  std::vector<std::string> Warnings(const RunStats& stats) const;

 private:
  static void Submit(Engine& engine, std::shared_ptr<Computation> computation,
                     RunSpec spec, bool on_caller);
  absl::Status CheckRights(const RunSpec& spec) const;
  Cancellation CancellationOf(const RunSpec& spec) const;
  // Reserves what `run` needs, and takes over its outputs.
  absl::StatusOr<OutputBuffers> FindMemory(PlannedRun& run);
  void Succeed(const RunStats& stats);
  void Fail(absl::Status status);
  void Finish(Reply reply);

  PendingRequest& pending_;
  const Priority priority_;
  const ModelHandle model_;
  ModelHandle selected_ = model_;
  SharedTensors shared_tensors_;
  std::vector<TensorInfo> outputs_;
  std::vector<TensorMemory> output_memory_;
  std::vector<KernelTime> times_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_RPC_COMPUTATION_H_
