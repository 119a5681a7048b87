#include "client/load/rpc_sender.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace qconv::load {
namespace {

double Milliseconds(const google::protobuf::Duration& time) {
  return 1e3 * static_cast<double>(time.seconds()) + 1e-6 * time.nanos();
}

Tensors TakeOutputs(v1::RunResponse& reply) {
  return std::move(*reply.mutable_outputs());
}

Tensors TakeOutputs(v1::ConvolveResponse& reply) {
  Tensors outputs;
  outputs.Add(std::move(*reply.mutable_output()));
  return outputs;
}

template <typename Response>
Outcome Judge(const Sample& sample, absl::StatusOr<Response> reply,
              const std::optional<OutputRoom>& room) {
  if (!reply.ok()) return {.status = reply.status()};
  const v1::Stats& stats = reply->stats();
  const Tensors outputs = TakeOutputs(*reply);
  return {.mismatch = room ? SharedTensors::Verify(sample, *room, outputs)
                           : sample.Verify(outputs),
          .operations = sample.operations,
          .queue_ms = Milliseconds(stats.queue_time()),
          .compute_ms = Milliseconds(stats.compute_time()),
          .batch_size = stats.batch_size(),
          .device = stats.device(),
          .warning = reply->warnings().empty() ? "" : reply->warnings(0)};
}

bool IsOneConvolution(const v1::Model& model) {
  return model.inputs_size() == 1 && model.nodes_size() == 1 &&
         (model.nodes(0).has_conv() || model.nodes(0).has_binary_conv());
}

}  // namespace

struct RpcSender::Link {
  // It outlives the client and the stream, whose callbacks use it.
  std::atomic<int64_t> in_flight = 0;
  int64_t sent = 0;
  std::unique_ptr<Client> client;
  std::unique_ptr<RunStream> stream;
};

// A request in flight.
struct RpcSender::Call {
  CallOptions options() const {
    return {.deadline =
                absl::Now() + absl::FromChrono(deadline - Clock::now())};
  }

  template <typename Response>
  void Finish(absl::StatusOr<Response> reply) {
    const Clock::time_point arrival = Clock::now();
    Outcome outcome = Judge(sample, std::move(reply), room);
    // Unless it has refused the request, the server may still write to the
    // room.
    if (room &&
        (outcome.status.ok() || absl::IsResourceExhausted(outcome.status)))
      shared->Return(*std::move(room));
    // A request on a stream has no deadline of its own.
    if (stream != nullptr && arrival > deadline && outcome.mismatch.ok() &&
        (outcome.status.ok() || absl::IsCancelled(outcome.status))) {
      outcome.status = absl::DeadlineExceededError("no reply in time");
    }
    --link.in_flight;
    std::move(done)(arrival, outcome);
  }

  const Sample& sample;
  Link& link;
  // The link's, which stay valid while it is being destroyed.
  const Client* client;
  RunStream* stream;
  Clock::time_point deadline;
  Done done;
  // Null, or where `room` for the outputs is from.
  SharedTensors* shared;
  std::optional<OutputRoom> room = std::nullopt;
};

RpcSender::RpcSender(const Workload& workload, RpcOptions options,
                     Connect connect)
    : workload_(workload),
      options_(std::move(options)),
      connect_(std::move(connect)),
      model_ids_(workload.models.size()),
      links_(options_.connections) {}

RpcSender::~RpcSender() = default;

v1::ConvolveRequest RpcSender::ConvolveRequestFor(const Sample& sample) const {
  const v1::Model& model = workload_.models[sample.model];
  v1::ConvolveRequest request;
  *request.mutable_input() = sample.inputs[0];
  *request.mutable_input()->mutable_quantization() =
      model.inputs(0).quantization();
  if (model.nodes(0).has_conv()) {
    *request.mutable_conv() = model.nodes(0).conv();
  } else {
    *request.mutable_binary_conv() = model.nodes(0).binary_conv();
  }
  request.set_device(options_.device);
  request.set_priority(options_.priority);
  return request;
}

v1::RunRequest RpcSender::RunRequestFor(const Sample& sample,
                                        const OutputRoom* room) const {
  v1::RunRequest request;
  if (options_.model_name.empty()) {
    request.set_model_id(model_ids_[sample.model]);
  } else {
    request.set_model_name(options_.model_name);
  }
  if (room != nullptr) {
    shared_->Attach(sample, *room, request);
  } else {
    *request.mutable_inputs() = sample.inputs;
  }
  request.set_device(options_.device);
  request.set_priority(options_.priority);
  return request;
}

absl::Status RpcSender::Prepare(const Client& client, absl::Duration timeout) {
  std::optional<OutputRoom> room;
  if (options_.shared_memory) {
    if (options_.rpc == Rpc::kConvolve) {
      return absl::InvalidArgumentError(
          "Convolve takes no shared memory: use Run or RunStream");
    }
    QCONV_ASSIGN_OR_RETURN(shared_, SharedTensors::Create(workload_));
    QCONV_ASSIGN_OR_RETURN(room, shared_->Borrow());
  }
  int last_model = -1;
  for (const Sample& sample : workload_.samples) {
    if (std::exchange(last_model, sample.model) == sample.model) continue;
    const v1::Model& model = workload_.models[sample.model];
    CallOptions call = {.deadline = absl::Now() + timeout};
    if (options_.rpc == Rpc::kConvolve) {
      if (!IsOneConvolution(model)) {
        return absl::InvalidArgumentError(
            "Convolve takes a model of one convolution only");
      }
      QCONV_RETURN_IF_ERROR(
          client.Convolve(ConvolveRequestFor(sample), call).status());
      continue;
    }
    if (options_.model_name.empty()) {
      v1::CreateModelRequest create;
      *create.mutable_model() = model;
      QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                             client.CreateModel(create, call));
      model_ids_[sample.model] = info.id();
      // The run may reach another replica.
      call.model =
          std::make_shared<v1::Model>(std::move(*create.mutable_model()));
    }
    QCONV_RETURN_IF_ERROR(
        client.Run(RunRequestFor(sample, room ? &*room : nullptr), call)
            .status());
  }
  return absl::OkStatus();
}

std::unique_ptr<RpcSender::Link> RpcSender::NewLink() const {
  auto link = std::make_unique<Link>();
  link->client = connect_();
  return link;
}

absl::Status RpcSender::Open(const CallOptions& options) {
  for (std::unique_ptr<Link>& link : links_) {
    link = NewLink();
    QCONV_RETURN_IF_ERROR(link->client->CheckHealth(options));
  }
  return absl::OkStatus();
}

RpcSender::Link& RpcSender::NextLink() {
  std::unique_ptr<Link>& link = links_[sent_ % options_.connections];
  if (link != nullptr && options_.reconnect_every > 0 &&
      link->sent == options_.reconnect_every) {
    retired_.push_back(std::exchange(link, nullptr));
  }
  retired_.remove_if([](const auto& old) { return old->in_flight == 0; });
  if (link == nullptr) link = NewLink();
  if (options_.rpc == Rpc::kRunStream && link->stream == nullptr) {
    link->stream = std::make_unique<RunStream>(*link->client);
  }
  ++link->sent;
  ++link->in_flight;
  return *link;
}

void RpcSender::Send(Clock::time_point deadline, Done done) {
  std::unique_lock lock(mutex_);
  Link& link = NextLink();
  Call call = {workload_.At(sent_++), link,     link.client.get(),
               link.stream.get(),     deadline, std::move(done),
               shared_.get()};
  // The reply may come first, and another thread would then drop a retired
  // link.
  ++link.in_flight;
  lock.unlock();
  Start(std::move(call));
  --link.in_flight;
}

void RpcSender::Start(Call call) const {
  if (shared_ != nullptr) {
    absl::StatusOr<OutputRoom> room = shared_->Borrow();
    if (!room.ok()) return call.Finish<v1::RunResponse>(room.status());
    call.room = *std::move(room);
  }
  if (options_.rpc != Rpc::kConvolve) {
    return Run(std::move(call), /*with_model=*/false);
  }
  v1::ConvolveRequest request = ConvolveRequestFor(call.sample);
  const CallOptions options = call.options();
  const Client& client = *call.client;
  client.ConvolveAsync(
      std::move(request),
      [call = std::move(call)](
          absl::StatusOr<v1::ConvolveResponse> reply) mutable {
        call.Finish(std::move(reply));
      },
      options);
}

void RpcSender::Run(Call call, bool with_model) const {
  v1::RunRequest request =
      RunRequestFor(call.sample, call.room ? &*call.room : nullptr);
  if (with_model) {
    *request.mutable_model() = workload_.models[call.sample.model];
  }
  const bool by_id = request.has_model_id();
  const CallOptions options = call.options();
  const Client& client = *call.client;
  RunStream* const stream = call.stream;
  auto done = [this, by_id, call = std::move(call)](
                  absl::StatusOr<v1::RunResponse> reply) mutable {
    // Prepare may miss a replica, and any may restart. A stream carries
    // many models, so CallOptions::model does not serve.
    if (by_id && absl::IsNotFound(reply.status())) {
      Run(std::move(call), /*with_model=*/true);
    } else {
      call.Finish(std::move(reply));
    }
  };
  if (stream != nullptr) {
    stream->Run(std::move(request), std::move(done));
  } else {
    client.RunAsync(std::move(request), std::move(done), options);
  }
}

void RpcSender::Cancel() {
  retired_.clear();
  for (std::unique_ptr<Link>& link : links_) link.reset();
}

}  // namespace qconv::load
