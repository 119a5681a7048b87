// The service at its limits: large, damaged, abandoned and surplus requests.

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/support/overload.h"
#include "gmock/gmock.h"
#include "grpcpp/generic/generic_stub.h"
#include "gtest/gtest.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;

absl::Status CallWithBytes(TestServer& server, const std::string& method,
                           const std::string& bytes) {
  grpc::ClientContext context;
  const grpc::Slice slice(bytes);
  const grpc::ByteBuffer request(&slice, 1);
  grpc::ByteBuffer response;
  std::promise<grpc::Status> status;
  grpc::GenericStub stub(server.channel());
  stub.UnaryCall(&context, "/qconv.v1.ConvService/" + method, {}, &request,
                 &response,
                 [&status](const grpc::Status& s) { status.set_value(s); });
  return FromGrpc(status.get_future().get());
}

v1::RunStreamRequest StreamMessage(uint8_t id, const std::string& model = "m") {
  v1::RunStreamRequest message;
  message.set_id(id);
  *message.mutable_request() = RunByName(model, Image(id));
  return message;
}

// Serves the model "m" on a device that finishes nothing until it is released.
class HeldServer : public TestServer {
 public:
  explicit HeldServer(server::Options options = {})
      : TestServer(std::move(options), Devices::kFake) {
    EXPECT_TRUE(Create(ModelOf(Identity(), "m")).ok());
    device().Hold();
  }

  // Returns once the device is running the request.
  auto Occupy(const v1::Tensor& input, grpc::ClientContext* context = nullptr) {
    const int started = static_cast<int>(device().batches().size());
    auto run = StartRun(RunByName("m", input), context);
    device().AwaitBatches(started + 1);
    return run;
  }
};

TEST(LimitsTest, Carries256MiBEachWay) {
  constexpr int64_t kChannels = 64;
  v1::Conv depthwise = Identity();
  depthwise.set_groups(kChannels);
  depthwise.mutable_weights()->set_shape(0, kChannels);
  depthwise.mutable_weights()->set_data(std::string(kChannels, 1));
  const auto request =
      ConvolveOf(depthwise, Image(1, {1, 2048, 2048, kChannels}));
  ASSERT_EQ(request.input().data().size(), 256 << 20);
  TestServer server;
  const auto response = server.Call(&Stub::Convolve, request);
  ASSERT_TRUE(response.ok()) << response.status();
  EXPECT_TRUE(response->output().data() == request.input().data());
}

TEST(LimitsTest, TooBigIsNotOverload) {
  TestServer server({.engine = {.limits = {.output_bytes = 1000}},
                     .calls = {.message_bytes = 1000}});
  for (const int64_t width : {100, 1001}) {
    const auto response = server.Call(
        &Stub::Convolve, ConvolveOf(Filter(1), Image(1, {1, 1, width, 1})));
    EXPECT_THAT(response, FailsWith(StatusCode::kResourceExhausted, "1000"));
    EXPECT_FALSE(IsOverload(response.status()));
  }
}

// 90,000 taps at each of 10^8 positions, nearly all of them in the padding.
TEST(LimitsTest, RefusesASmallRequestForTenTrillionMultiplyAdds) {
  v1::Conv conv = Filter(1, {1, 300, 300, 1});
  conv.clear_output();
  conv.clear_window();
  conv.mutable_window()->mutable_pads()->Resize(4, 5420);
  TestServer server;
  EXPECT_THAT(
      server.Call(&Stub::Convolve, ConvolveOf(conv, Image(1, {1, 1, 1, 1}))),
      FailsWith(StatusCode::kResourceExhausted, "multiply"));
}

TEST(LimitsTest, TakesTheLargestGraphOfTheSmallestLayers) {
  v1::Model model = ModelOf(Identity(), "m");
  for (int i = 1; i < kMaxNodes; ++i) {
    v1::Node& node = *model.add_nodes() = model.nodes(0);
    node.set_inputs(0, model.outputs(0));
    node.set_output(std::to_string(i));
    model.set_outputs(0, node.output());
  }
  TestServer server;
  ASSERT_EQ(server.Create(model).status(), absl::OkStatus());
  EXPECT_EQ(
      server.Call(&Stub::Run, RunByName("m", Image(1)))->outputs(0).data(),
      Image(1).data());
}

TEST(LimitsTest, BadBytesGetAnErrorFromEveryMethod) {
  TestServer server;
  for (const char* method :
       {"Convolve", "CreateModel", "GetModel", "ListModels", "DeleteModel",
        "Run", "GetServerInfo"}) {
    // A length past the end, a cut-off tag, and an unknown field.
    for (const char* bytes : {"\x0a\xff\xff\xff\xff\x07", "\xff", "\x78\x01"}) {
      EXPECT_EQ(CallWithBytes(server, method, bytes).code(),
                StatusCode::kInvalidArgument)
          << method;
    }
  }
  for (const char* method : {"Convolve", "CreateModel", "Run"}) {
    EXPECT_EQ(CallWithBytes(server, method, "").code(),
              StatusCode::kInvalidArgument);
  }
  EXPECT_EQ(CallWithBytes(server, "Nothing", "").code(),
            StatusCode::kUnimplemented);
  // On a stream the error is in the reply.
  EXPECT_EQ(CallWithBytes(server, "RunStream", "\xff"), absl::OkStatus());
}

TEST(LimitsTest, ACompressedRequestIsHeldToTheLimitOnceExpanded) {
  TestServer server({.calls = {.message_bytes = 200'000}});
  for (const auto algorithm : {GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    for (const int64_t side : {400, 500}) {
      grpc::ClientContext context;
      context.set_compression_algorithm(algorithm);
      v1::Tensor input = Image(0, {1, side, side, 1});
      input.mutable_data()->replace(100, side * side - 200, side * side - 200,
                                    7);
      const auto reply =
          server.Call(&Stub::Convolve, ConvolveOf(Identity(), input), &context);
      if (side == 400) {
        EXPECT_TRUE(reply.value().output().data() == input.data());
      } else {
        EXPECT_THAT(reply, FailsWith(StatusCode::kResourceExhausted,
                                     "--max_message_bytes"));
      }
    }
  }
}

TEST(LimitsTest, ACompressedMessageOnAStreamKeepsItsId) {
  TestServer server({.calls = {.message_bytes = 200'000}});
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "m")).ok());
  grpc::ClientContext context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  const auto stream = server.stub().RunStream(&context);
  for (const int64_t side : {500, 400}) {
    v1::Tensor input = Image(0, {1, side, side, 1});
    input.set_data(std::string(side * side, 7));
    v1::RunStreamRequest request;
    request.set_id(side);
    *request.mutable_request() = RunByName("m", input);
    v1::RunStreamResponse reply;
    ASSERT_TRUE(stream->Write(request) && stream->Read(&reply));
    EXPECT_EQ(reply.id(), side);
    EXPECT_EQ(reply.status().code(),
              side == 400 ? grpc::OK : grpc::RESOURCE_EXHAUSTED);
  }
  context.TryCancel();
}

TEST(OverloadTest, ACallIsRefusedBeforeItsMessageIsRead) {
  HeldServer server({.calls = {.requests = 1}});
  auto run = server.Occupy(Image(1));
  EXPECT_TRUE(IsOverload(CallWithBytes(server, "Run", "\xff")));
  server.device().Release();
  EXPECT_TRUE(run.get().ok());
  EXPECT_TRUE(server.Call(&Stub::Run, RunByName("m", Image(2))).ok());
}

TEST(OverloadTest, OutputsCountAsMemoryAndALoneRequestAlwaysFits) {
  const v1::Tensor large = Image(1, {1, 100, 100, 1});
  for (const int64_t capacity : {1, 35'000}) {
    HeldServer server({.calls = {.request_memory_bytes = capacity}});
    // The memory of CreateModel's reply is returned a moment after it is sent.
    auto first = server.StartRun(RunByName("m", large));
    while (server.device().batches().empty()) {
      if (first.wait_for(std::chrono::milliseconds(1)) ==
          std::future_status::ready) {
        ASSERT_TRUE(IsOverload(first.get().status()));
        first = server.StartRun(RunByName("m", large));
      }
    }
    EXPECT_TRUE(
        IsOverload(server.Call(&Stub::Run, RunByName("m", large)).status()));
    server.device().Release();
    EXPECT_EQ(first.get()->outputs(0).data(), large.data());
  }
}

TEST(OverloadTest, AStreamCarriesItInTheReply) {
  HeldServer server({.calls = {.requests = 1, .streams = 1}});
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  stream->Write(StreamMessage(1));
  stream->Write(StreamMessage(2));
  v1::RunStreamResponse reply;
  ASSERT_TRUE(stream->Read(&reply));
  EXPECT_EQ(reply.id(), 2);
  EXPECT_EQ(reply.status().code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_TRUE(reply.status().has_retry_delay());
  EXPECT_TRUE(IsOverload(CallWithBytes(server, "RunStream", "")));

  server.device().Release();
  ASSERT_TRUE(stream->Read(&reply));
  EXPECT_EQ(reply.response().outputs(0).data(), Image(1).data());
}

TEST(OverloadTest, AStreamPastItsOwnLimitWaitsInsteadOfFailing) {
  HeldServer server({.calls = {.requests = 2, .stream_requests = 2}});
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  for (uint8_t id = 0; id < 20; ++id) stream->Write(StreamMessage(id));
  stream->WritesDone();
  server.device().AwaitBatches(1);
  server.device().Release();
  int64_t count = 0;
  for (v1::RunStreamResponse reply; stream->Read(&reply); ++count) {
    EXPECT_EQ(reply.id(), count);
    EXPECT_EQ(reply.status().code(), grpc::OK);
  }
  EXPECT_EQ(count, 20);
  EXPECT_TRUE(stream->Finish().ok());
}

TEST(AbandonTest, CancellingAStreamStopsItsRunningAndQueuedWork) {
  HeldServer server;
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  stream->Write(StreamMessage(1));
  server.device().AwaitBatches(1);
  stream->Write(StreamMessage(2));
  // Requests start in order, so once this one has failed the last is queued.
  stream->Write(StreamMessage(3, "missing"));
  v1::RunStreamResponse reply;
  ASSERT_TRUE(stream->Read(&reply));
  context.TryCancel();

  auto next = server.Occupy(Image(4));
  server.device().Release();
  EXPECT_TRUE(next.get().ok());
  EXPECT_EQ(server.device().batches(),
            (std::vector<FakeDevice::Batch>{{1}, {4}}));
}

// 6e13 multiply-adds: unless they stop, the next call outlasts the test.
TEST(AbandonTest, ADeadlineStopsLongWorkOnTheCpu) {
  v1::Conv conv = Filter(1, {16, 64, 64, 256});
  conv.clear_output();
  conv.clear_window();
  conv.mutable_window()->mutable_pads()->Resize(4, 1000);
  TestServer server(
      {.cpu = {.threads = 1},
       .engine = {.limits = {.multiply_adds = int64_t{1} << 50}}});
  ASSERT_EQ(server.Create(ModelOf(conv, "m")).status(), absl::OkStatus());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() +
                       std::chrono::milliseconds(300));
  EXPECT_THAT(server.Call(&Stub::Run, RunByName("m", Image(1, {1, 1, 1, 256})),
                          &context),
              FailsWith(StatusCode::kDeadlineExceeded, ""));
  EXPECT_TRUE(
      server.Call(&Stub::Convolve, ConvolveOf(Filter(1), Image(2))).ok());
}

TEST(AbandonTest, CallsCancelledAtAnyMomentHarmNoOther) {
  TestServer server;
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  const std::string expected = Expected(Filter(1), Image(2));
  for (int i = 0; i < 200; ++i) {
    grpc::ClientContext unary;
    grpc::ClientContext streaming;
    auto kept = server.StartRun(RunByName("m", Image(2)));
    [[maybe_unused]] const auto dropped =
        server.StartRun(RunByName("m", Image(3)), &unary);
    const auto stream = server.stub().RunStream(&streaming);
    for (int id = 0; id < i % 5; ++id) stream->Write(StreamMessage(id));
    std::this_thread::sleep_for(std::chrono::microseconds(i));
    unary.TryCancel();
    streaming.TryCancel();
    EXPECT_EQ(stream->Finish().error_code(), grpc::CANCELLED);
    ASSERT_EQ(kept.get().value().outputs(0).data(), expected);
  }
}

TEST(AbandonTest, DeletingAModelDuringItsBatchIsSafe) {
  HeldServer server;
  auto run = server.Occupy(Image(1));
  v1::DeleteModelRequest request;
  request.set_model_name("m");
  ASSERT_TRUE(server.Call(&Stub::DeleteModel, request).ok());
  EXPECT_THAT(server.Call(&Stub::Run, RunByName("m", Image(2))),
              FailsWith(StatusCode::kNotFound, ""));
  server.device().Release();
  EXPECT_EQ(run.get()->outputs(0).data(), Image(1).data());
}

TEST(ShutdownTest, LetsAcceptedWorkFinishWithinTheGrace) {
  HeldServer server;
  auto run = server.Occupy(Image(1));
  const std::jthread stopper(
      [&server] { server.server().Shutdown(std::chrono::minutes(10)); });
  Await([&] { return !CallWithBytes(server, "GetServerInfo", "").ok(); });
  server.device().Release();
  EXPECT_EQ(run.get().value().outputs(0).data(), Image(1).data());
}

TEST(ShutdownTest, CancelsWorkThatOutlastsTheGrace) {
  HeldServer server;
  auto run = server.Occupy(Image(1));
  server.server().Shutdown(std::chrono::seconds(0));
  EXPECT_FALSE(run.get().ok());
}

}  // namespace
}  // namespace qconv::testing
