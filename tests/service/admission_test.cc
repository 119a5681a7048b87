// Whom the server lets in, for how long, and how it lets them go at shutdown.

#include <array>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "engine/support/overload.h"
#include "gmock/gmock.h"
#include "grpc/health/v1/health.pb.h"
#include "gtest/gtest.h"
#include "server/memory/heap.h"
#include "tests/support/open_stream.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using std::chrono_literals::operator""ms;

// A test that waited this out would be stopped first.
constexpr std::chrono::hours kForever{1};

auto OpenRun(TestServer& server, grpc::ClientContext& context) {
  return OpenStream<v1::RunRequest, v1::RunResponse>(
      *server.channel(), "/qconv.v1.ConvService/Run", context);
}

v1::RunRequest RunAt(v1::Priority priority, v1::Tensor input = Image(1)) {
  v1::RunRequest request = RunByName("m", std::move(input));
  request.set_priority(priority);
  return request;
}

v1::RunStreamRequest StreamMessage(v1::Tensor input = Image(1)) {
  v1::RunStreamRequest message;
  *message.mutable_request() = RunByName("m", std::move(input));
  return message;
}

// Serves the model "m", which returns its input.
class EchoServer : public TestServer {
 public:
  explicit EchoServer(server::Options options = {})
      : TestServer(std::move(options), Devices::kFake) {
    EXPECT_TRUE(Create(ModelOf(Identity(), "m")).ok());
    AwaitUnused();
  }

  server::CallUsage usage() { return server().usage(); }
  void AwaitUnused() {
    Await([this] { return usage() == server::CallUsage(); });
  }
};

TEST(PriorityTest, LowIsRefusedFirstAndHighKeepsHeadroom) {
  EchoServer server({.calls = {.requests = 8}});
  server.device().Hold();
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  v1::RunStreamResponse reply;
  int64_t id = 0;
  for (const auto& [priority, room] :
       {std::pair(v1::PRIORITY_LOW, 4), std::pair(v1::PRIORITY_UNSPECIFIED, 3),
        std::pair(v1::PRIORITY_HIGH, 1)}) {
    v1::RunStreamRequest message;
    *message.mutable_request() = RunAt(priority);
    for (int i = 0; i <= room; ++i) {
      message.set_id(++id);
      stream->Write(message);
    }
    ASSERT_TRUE(stream->Read(&reply));
    EXPECT_EQ(reply.id(), id);
    EXPECT_TRUE(reply.status().has_retry_delay());
  }
  server.device().Release();
  for (int i = 0; i < 8; ++i) {
    ASSERT_TRUE(stream->Read(&reply));
    EXPECT_EQ(reply.status().code(), grpc::OK);
  }
}

TEST(PriorityTest, AnUnknownOneIsAnError) {
  EchoServer server;
  EXPECT_THAT(server.Call(&Stub::Run, RunAt(static_cast<v1::Priority>(4))),
              FailsWith(StatusCode::kInvalidArgument, "priority is 4"));
}

TEST(MemoryTest, TheEnginesOwnMemoryForARequestCounts) {
  constexpr int64_t kImages = 10'000;
  EchoServer server;
  server.device().Hold();
  v1::Tensor zeros = Image(0, {kImages, 1, 1, 1});
  zeros.set_data(std::string(kImages, 0));
  auto run = server.StartRun(RunByName("m", zeros));
  server.device().AwaitBatches(1);
  EXPECT_GT(server.usage().request_memory_bytes,
            kImages * int64_t{sizeof(qconv::Image)});
  server.device().Release();
  EXPECT_TRUE(run.get().ok());
}

TEST(MemoryTest, LargeIntermediateTensorsCount) {
  EchoServer server;
  v1::Model twice = ModelOf(Identity(), "twice");
  v1::Node& second = *twice.add_nodes() = twice.nodes(0);
  second.set_inputs(0, "inner");
  twice.mutable_nodes(0)->set_output("inner");
  ASSERT_TRUE(server.Create(twice).ok());
  server.device().Hold();
  const v1::Tensor large = Image(1, {1, 4096, 8192, 1});
  auto run = server.StartRun(RunByName("twice", large));
  server.device().AwaitBatches(1);
  EXPECT_GE(server.usage().request_memory_bytes, 3 * large.data().size());
  server.device().Release();
  EXPECT_TRUE(run.get().ok());
}

TEST(MemoryTest, SlowArrivalsPastTheLimitCanBeRetried) {
  EchoServer server;
  std::array<grpc::ClientContext, 2> contexts;
  const auto older = OpenRun(server, contexts[0]);
  server.AwaitRequests(1);
  const auto later = OpenRun(server, contexts[1]);
  // As if their bytes had arrived.
  constexpr int64_t kArrived = 2 * server::CallLimits().receive_memory_bytes;
  server::heap_bytes += kArrived;
  server::buffer_bytes += kArrived;
  EXPECT_TRUE(IsOverload(FromGrpc(later->Finish())));
  server::heap_bytes -= kArrived;
  server::buffer_bytes -= kArrived;
  older->WriteLast(RunByName("m", Image(1)), {});
  v1::RunResponse reply;
  EXPECT_TRUE(older->Read(&reply));
}

TEST(MemoryTest, AMessageIsStoppedWhileItArrives) {
  EchoServer server(
      {.calls = {.message_bytes = 1 << 20, .receive_memory_bytes = 20 << 20}});
  // gRPC compares a message with its size limit only once it has all of it.
  EXPECT_THAT(
      server.Call(&Stub::Run, RunByName("m", Image(1, {1, 8192, 16384, 1}))),
      FailsWith(StatusCode::kResourceExhausted, "RST_STREAM"));
  server.AwaitUnused();
}

TEST(SilentClientTest, ACallThatSendsNothingLosesItsPlace) {
  EchoServer server({.calls = {.requests = 1, .client_timeout = 500ms}});
  grpc::ClientContext context;
  const grpc::Status status = OpenRun(server, context)->Finish();
  EXPECT_EQ(status.error_code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_THAT(status.error_message(), ::testing::HasSubstr("client_timeout"));
  EXPECT_TRUE(server.Call(&Stub::Run, RunByName("m", Image(1))).ok());
}

TEST(SilentClientTest, RepliesThatAreNotReadAreDropped) {
  // Larger than what a client takes without being asked.
  const v1::Tensor large = Image(1, {1, 4096, 8192, 1});
  EchoServer server({.calls = {.client_timeout = 2000ms}});
  grpc::ClientContext unary_context;
  grpc::ClientContext stream_context;
  const auto unary = OpenRun(server, unary_context);
  unary->Write(RunByName("m", large));
  const auto stream = server.stub().RunStream(&stream_context);
  stream->Write(StreamMessage(large));
  server.device().AwaitBatches(1);
  server.AwaitUnused();
  v1::RunStreamResponse reply;
  EXPECT_FALSE(stream->Read(&reply));
  EXPECT_FALSE(stream->Finish().ok());
}

TEST(SilentClientTest, RepliesThatAreNotReadMakeRoomForOthers) {
  const v1::RunRequest large = RunByName("m", Image(1, {1, 4096, 8192, 1}));
  EchoServer server({.calls = {.request_memory_bytes = 80 << 20,
                               .client_timeout = kForever}});
  grpc::ClientContext context;
  const auto unread = OpenRun(server, context);
  unread->Write(large);
  server.device().AwaitBatches(1);
  while (IsOverload(server.Call(&Stub::Run, large).status()))
    std::this_thread::sleep_for(200ms);
  v1::RunResponse reply;
  EXPECT_FALSE(unread->Read(&reply));
}

TEST(SilentClientTest, AnIdleStreamEndsOnlyWhenItsPlaceIsNeeded) {
  EchoServer server({.calls = {.streams = 2, .client_timeout = 500ms}});
  grpc::ClientContext idle_context;
  const auto idle = server.stub().RunStream(&idle_context);
  std::this_thread::sleep_for(800ms);
  EXPECT_EQ(server.usage().streams, 1);

  server.device().Hold();
  grpc::ClientContext busy_context;
  const auto busy = server.stub().RunStream(&busy_context);
  busy->Write(StreamMessage());
  EXPECT_EQ(idle->Finish().error_code(), grpc::UNAVAILABLE);
  server.device().Release();
  v1::RunStreamResponse reply;
  EXPECT_TRUE(busy->Read(&reply));
}

TEST(DrainTest, StreamsAnswerWhatTheyAcceptedAndEnd) {
  EchoServer server;
  server.device().Hold();
  grpc::ClientContext idle_context;
  grpc::ClientContext busy_context;
  const auto idle = server.stub().RunStream(&idle_context);
  const auto busy = server.stub().RunStream(&busy_context);
  for (int i = 0; i < 2; ++i) busy->Write(StreamMessage());
  Await([&] {
    return server.usage().streams == 2 && server.usage().requests == 2;
  });
  const std::jthread stopper([&] { server.server().Shutdown(kForever); });
  EXPECT_EQ(idle->Finish().error_code(), grpc::UNAVAILABLE);
  server.device().Release();
  int count = 0;
  for (v1::RunStreamResponse reply; busy->Read(&reply); ++count) {
    EXPECT_EQ(reply.response().outputs(0).data(), Image(1).data());
  }
  EXPECT_EQ(count, 2);
  EXPECT_EQ(busy->Finish().error_code(), grpc::UNAVAILABLE);
}

TEST(DrainTest, HealthTurnsFirstAndItsWatchersHoldNothingUp) {
  EchoServer server({.shutdown_delay = 2000ms});
  grpc::ClientContext context;
  const auto watch = OpenStream<HealthCheckRequest, HealthCheckResponse>(
      *server.channel(), "/grpc.health.v1.Health/Watch", context);
  watch->WriteLast({}, {});
  HealthCheckResponse health;
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), HealthCheckResponse::SERVING);
  const std::jthread stopper([&] { server.server().Shutdown(kForever); });
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), HealthCheckResponse::NOT_SERVING);
  EXPECT_TRUE(server.Call(&Stub::Run, RunByName("m", Image(1))).ok());
  EXPECT_EQ(watch->Finish().error_code(), grpc::UNAVAILABLE);
}

}  // namespace
}  // namespace qconv::testing
