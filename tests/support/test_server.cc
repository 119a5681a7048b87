#include "tests/support/test_server.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <random>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/support/clock.h"
#include "engine/support/overload.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/convert/convert.h"

namespace qconv::testing {

absl::Status FromGrpc(const grpc::Status& status) {
  google::rpc::Status details;
  google::rpc::RetryInfo retry;
  CHECK(details.ParseFromString(status.error_details()));
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()),
                      status.error_message());
  if (details.details_size() == 1 && details.details(0).UnpackTo(&retry) &&
      retry.retry_delay().nanos() > 0) {
    result.SetPayload(kOverloadPayload, {});
  }
  return result;
}

void Await(absl::FunctionRef<bool()> holds, std::source_location caller) {
  const Time deadline = SteadyNow() + std::chrono::seconds(45);
  while (!holds()) {
    CHECK(SteadyNow() < deadline)
        << caller.file_name() << ':' << caller.line() << " waited in vain";
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TestServer::TestServer(server::Options options, Devices devices) {
  options.listen = "127.0.0.1:0";
  if (devices != Devices::kReal) {
    std::vector<std::unique_ptr<Device>> fakes;
    fakes.emplace_back(device_ = new FakeDevice());
    if (devices == Devices::kFakeAccelerator) {
      fakes.emplace_back(device_ = new FakeDevice("opencl:0",
                                                  /*concurrent_batches=*/2,
                                                  /*is_accelerator=*/true));
    }
    server_ = server::Server::StartOnDevices(options, std::move(fakes)).value();
  } else {
    server_ = server::Server::Start(options).value();
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise its window may grow until it takes a large reply that no test
  // reads.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  channel_ = grpc::CreateCustomChannel(
      server_->address(), grpc::InsecureChannelCredentials(), arguments);
  stub_ = v1::ConvService::NewStub(channel_);
}

std::future<absl::StatusOr<v1::RunResponse>> TestServer::StartRun(
    v1::RunRequest request, grpc::ClientContext* context) {
  return std::async(std::launch::async,
                    [this, request = std::move(request), context] {
                      return Call(&Stub::Run, request, context);
                    });
}

absl::StatusOr<v1::ModelInfo> TestServer::Create(const v1::Model& model) {
  v1::CreateModelRequest request;
  *request.mutable_model() = model;
  return Call(&Stub::CreateModel, request);
}

std::vector<v1::ModelInfo> TestServer::List() {
  const v1::ListModelsResponse page =
      Call(&Stub::ListModels, v1::ListModelsRequest()).value();
  return {page.models().begin(), page.models().end()};
}

v1::Tensor Image(uint8_t seed, const std::vector<int64_t>& shape) {
  v1::Tensor tensor;
  tensor.set_data_type(v1::DATA_TYPE_INT8);
  tensor.set_layout(v1::LAYOUT_NHWC);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  std::string& data = *tensor.mutable_data();
  const size_t size = ByteSize(FromProto(tensor).info);
  // A long tensor repeats a prime number of bytes, to be quick to make.
  constexpr size_t kPeriod = 65'521;
  std::mt19937 rng(seed);
  data.push_back(static_cast<char>(seed));
  while (data.size() < std::min(size, kPeriod)) {
    data.push_back(static_cast<char>(rng()));
  }
  data.reserve(size);
  while (data.size() < size) data.append(data, 0, size - data.size());
  return tensor;
}

v1::Conv Filter(uint8_t seed, const std::vector<int64_t>& shape) {
  v1::Conv conv;
  *conv.mutable_weights() = Image(seed, shape);
  conv.mutable_weights()->set_layout(v1::LAYOUT_OHWI);
  conv.mutable_window()->set_auto_pad(v1::AUTO_PAD_SAME_UPPER);
  conv.mutable_output()->set_data_type(v1::DATA_TYPE_INT32);
  return conv;
}

v1::Conv Identity() {
  v1::Conv conv = Filter(1, {1, 1, 1, 1});
  conv.clear_output();
  return conv;
}

v1::Model ModelOf(const v1::Conv& conv, const std::string& name) {
  v1::Model model;
  model.set_name(name);
  ToProto({.name = "x",
           .data_type = DataType::kInt8,
           .shape = {kAnySize, kAnySize, kAnySize, conv.weights().shape(3)},
           .layout = Layout::kNhwc},
          model.add_inputs());
  v1::Node& node = *model.add_nodes();
  node.add_inputs("x");
  node.set_output("y");
  *node.mutable_conv() = conv;
  model.add_outputs("y");
  return model;
}

v1::RunRequest RunByName(const std::string& name, v1::Tensor input) {
  v1::RunRequest request;
  request.set_model_name(name);
  *request.add_inputs() = std::move(input);
  return request;
}

v1::ConvolveRequest ConvolveOf(v1::Conv conv, v1::Tensor input) {
  v1::ConvolveRequest request;
  *request.mutable_conv() = std::move(conv);
  *request.mutable_input() = std::move(input);
  return request;
}

std::string Expected(const v1::Conv& conv, const v1::Tensor& input) {
  const Model model = Model::Create(FromProto(ModelOf(conv)), {}).value();
  const std::vector<OwnedTensor> outputs =
      RunReference(model, {FromProto(input)}).value();
  return {outputs[0].data.begin(), outputs[0].data.end()};
}

}  // namespace qconv::testing
