// The Open Inference Protocol shares the batcher, the limits and the tokens.
// peers/triton_client_test.py tests the rest, with the protocol's own client.

#include <chrono>
#include <fstream>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/service/inference_calls.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using std::chrono_literals::operator""ms;

inference::ModelInferRequest InferWith(int seed, const std::string& parameter,
                                       int value) {
  inference::ModelInferRequest request = InferOf(Image(seed));
  (*request.mutable_parameters())[parameter].set_int64_param(value);
  return request;
}

// Its device is held up by a native run.
class BusyServerTest : public ::testing::Test {
 protected:
  BusyServerTest() {
    EXPECT_TRUE(server_.Create(ModelOf(Identity(), "m")).ok());
    server_.device().Hold();
    running_ = server_.StartRun(RunByName("m", Image(1)));
    server_.device().AwaitBatches(1);
  }
  ~BusyServerTest() override { server_.device().Release(); }

  void AwaitQueued(int count) {
    server_.AwaitRequests(count + 1);
    std::this_thread::sleep_for(200ms);  // From admission to the queue.
  }

  TestServer server_{{}, TestServer::Devices::kFake};
  std::future<absl::StatusOr<v1::RunResponse>> running_;
};

TEST_F(BusyServerTest, BothProtocolsShareBatchesInOrderOfPriority) {
  auto low = StartInfer(server_, InferWith(2, "priority", 3));
  auto normal = StartInfer(server_, InferWith(3, "priority", 0));
  auto native = server_.StartRun(RunByName("m", Image(3)));
  auto high = StartInfer(server_, InferWith(4, "priority", 1));
  AwaitQueued(4);
  server_.device().Release();
  EXPECT_TRUE(high.get().ok() && normal.get().ok() && native.get().ok());
  EXPECT_EQ(low.get().value().raw_output_contents(0), Image(2).data());
  EXPECT_EQ(server_.device().batches(),
            (std::vector<FakeDevice::Batch>{{1}, {4}, {3, 3}, {2}}));
}

TEST_F(BusyServerTest, ARequestThatWaitsPastItsTimeoutIsNotRun) {
  auto late = StartInfer(server_, InferWith(2, "timeout", 100'000));
  std::this_thread::sleep_for(400ms);
  server_.device().Release();
  EXPECT_THAT(late.get(), FailsWith(StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(server_.device().batches().size(), 1);
}

TEST(InferenceTest, HasTheSameLimits) {
  TestServer server({.engine = {.limits = {.output_bytes = 29}}});
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "m")).ok());
  EXPECT_THAT(StartInfer(server, InferOf(Image(1))).get(),
              FailsWith(StatusCode::kResourceExhausted, "max_output_bytes"));
}

TEST(InferenceTest, OnlyProbesNeedNoToken) {
  const std::string path = ::testing::TempDir() + "/tokens";
  std::ofstream(path) << "secret\n";
  TestServer server({.security = {.token_file = path}});
  EXPECT_TRUE(CallInference<inference::ServerReadyResponse>(
                  server, "ServerReady", inference::ServerReadyRequest())
                  .value()
                  .ready());
  const auto& service =
      *inference::ModelInferRequest::descriptor()->file()->service(0);
  for (int i = 0; i < service.method_count(); ++i) {
    const std::string name(service.method(i)->name());
    const bool is_probe = name == "ServerLive" || name == "ServerReady";
    EXPECT_EQ(CallInference<inference::ServerLiveResponse>(
                  server, name, inference::ServerLiveRequest())
                  .status()
                  .code(),
              is_probe ? StatusCode::kOk : StatusCode::kUnauthenticated)
        << name;
  }
}

}  // namespace
}  // namespace qconv::testing
