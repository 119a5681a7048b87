// A real server on loopback, and small requests for it.

#ifndef QCONV_TESTS_SUPPORT_TEST_SERVER_H_
#define QCONV_TESTS_SUPPORT_TEST_SERVER_H_

#include <cstdint>
#include <future>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/testing/fake_device.h"
#include "gmock/gmock.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "qconv/v1/conv_service.grpc.pb.h"
#include "server/server.h"

namespace qconv::testing {

using Stub = v1::ConvService::Stub;

// Marks the status as overload if it has a RetryInfo.
absl::Status FromGrpc(const grpc::Status& status);

// If `holds` stays false, it ends the program and names its caller, which
// Bazel's timeout would not.
void Await(absl::FunctionRef<bool()> holds,
           std::source_location caller = std::source_location::current());

class TestServer {
 public:
  enum class Devices { kReal, kFake, kFakeAccelerator };

  explicit TestServer(server::Options options = {},
                      Devices devices = Devices::kReal);

  server::Server& server() { return *server_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  Stub& stub() { return *stub_; }
  // Unless the devices are real.
  FakeDevice& device() { return *device_; }

  // server.Call(&Stub::Run, request)
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(
      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                   Response*),
      const Request& request, grpc::ClientContext* context = nullptr) {
    grpc::ClientContext fresh;
    Response response;
    const grpc::Status status = (*stub_.*method)(
        context != nullptr ? context : &fresh, request, &response);
    if (!status.ok()) return FromGrpc(status);
    return response;
  }

  // Runs on a thread of its own.
  std::future<absl::StatusOr<v1::RunResponse>> StartRun(
      v1::RunRequest request, grpc::ClientContext* context = nullptr);

  // Until just that many requests are in progress.
  void AwaitRequests(int count, std::source_location caller =
                                    std::source_location::current()) {
    Await([&] { return server_->usage().requests == count; }, caller);
  }

  absl::StatusOr<v1::ModelInfo> Create(const v1::Model& model);
  std::vector<v1::ModelInfo> List();

 private:
  FakeDevice* device_ = nullptr;
  std::unique_ptr<server::Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stub> stub_;
};

// An INT8 NHWC tensor with seeded bytes, the first of which is `seed`.
v1::Tensor Image(uint8_t seed,
                 const std::vector<int64_t>& shape = {1, 5, 6, 1});

// A seeded convolution with SAME padding and an INT32 output. `shape` is OHWI.
v1::Conv Filter(uint8_t seed, const std::vector<int64_t>& shape = {4, 3, 3, 1});

// A convolution that returns its input, as FakeDevice does.
v1::Conv Identity();

// A model of `conv` that takes Image()s of any batch, height and width.
v1::Model ModelOf(const v1::Conv& conv, const std::string& name = "");

v1::RunRequest RunByName(const std::string& name, v1::Tensor input);
v1::ConvolveRequest ConvolveOf(v1::Conv conv, v1::Tensor input);

// The output's bytes according to the reference kernels.
std::string Expected(const v1::Conv& conv, const v1::Tensor& input);

// For a StatusOr.
MATCHER_P2(FailsWith, code, words, "") {
  *result_listener << arg.status();
  return arg.status().code() == code &&
         arg.status().message().find(words) != std::string_view::npos;
}

}  // namespace qconv::testing

#endif  // QCONV_TESTS_SUPPORT_TEST_SERVER_H_
