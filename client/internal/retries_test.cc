// Retries, balancing and options, against servers that fail on demand.

#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"
#include "grpcpp/grpcpp.h"
#include "gtest/gtest.h"
#include "qconv/client.h"
#include "qconv/v1/conv_service.grpc.pb.h"

namespace qconv {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;
using Reply = absl::StatusOr<v1::RunResponse>;

struct Failure {
  grpc::StatusCode code = grpc::OK;
  int retry_milliseconds = 0;
  bool ends_stream = false;

  void SetDelay(google::protobuf::Duration* delay) const {
    delay->set_seconds(retry_milliseconds / 1000);
    delay->set_nanos(retry_milliseconds % 1000 * 1'000'000);
  }

  grpc::Status ToGrpc() const {
    if (retry_milliseconds == 0) return {code, ""};
    google::rpc::RetryInfo info;
    SetDelay(info.mutable_retry_delay());
    google::rpc::Status details;
    details.add_details()->PackFrom(info);
    return {code, "busy", details.SerializeAsString()};
  }
};

constexpr Failure kDown = {.code = grpc::UNAVAILABLE, .ends_stream = true};
constexpr Failure kDraining = {grpc::UNAVAILABLE};
constexpr Failure kBusy = {grpc::RESOURCE_EXHAUSTED, 1};
constexpr Failure kBusyForAnHour = {grpc::RESOURCE_EXHAUSTED, 3'600'000};

// Answers its first requests with failures. A model's id is the name of its
// output.
class FlakyServer final : public v1::ConvService::Service {
 public:
  explicit FlakyServer(std::deque<Failure> failures = {},
                       const std::string& listen = "127.0.0.1:0")
      : failures_(std::move(failures)) {
    grpc::EnableDefaultHealthCheckService(true);
    int port = 0;
    server_ =
        grpc::ServerBuilder()
            .AddListeningPort(listen, grpc::InsecureServerCredentials(), &port)
            .RegisterService(this)
            .BuildAndStart();
    address = absl::StrCat("127.0.0.1:", port);
  }

  grpc::Status Run(grpc::ServerContext* /*context*/,
                   const v1::RunRequest* request,
                   v1::RunResponse* response) override {
    return Answer(*request, response).ToGrpc();
  }

  grpc::Status DeleteModel(grpc::ServerContext* /*context*/,
                           const v1::DeleteModelRequest* /*request*/,
                           v1::DeleteModelResponse* /*response*/) override {
    return Next().ToGrpc();
  }

  grpc::Status SetModelName(grpc::ServerContext* /*context*/,
                            const v1::SetModelNameRequest* /*request*/,
                            v1::SetModelNameResponse* /*response*/) override {
    return Next().ToGrpc();
  }

  grpc::Status RunStream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::RunStreamResponse, v1::RunStreamRequest>*
          stream) override {
    ++streams;
    for (v1::RunStreamRequest request; stream->Read(&request);) {
      v1::RunStreamResponse reply;
      reply.set_id(request.id());
      const Failure failure =
          Answer(request.request(), reply.mutable_response());
      if (failure.ends_stream) return failure.ToGrpc();
      reply.mutable_status()->set_code(failure.code);
      if (failure.retry_milliseconds > 0) {
        failure.SetDelay(reply.mutable_status()->mutable_retry_delay());
      }
      stream->Write(reply);
    }
    return grpc::Status::OK;
  }

  void StopServing() {
    server_->GetHealthCheckService()->SetServingStatus(false);
  }

  void AwaitRequest() const {
    while (requests == 0) absl::SleepFor(absl::Milliseconds(1));
  }

  std::string address;
  std::atomic<int> requests = 0;
  std::atomic<int> streams = 0;

 private:
  Failure Next() {
    ++requests;
    const absl::MutexLock lock(mutex_);
    if (failures_.empty()) return {};
    const Failure failure = failures_.front();
    failures_.pop_front();
    return failure;
  }

  Failure Answer(const v1::RunRequest& request, v1::RunResponse* response) {
    response->set_model_id(request.has_model() ? request.model().outputs(0)
                                               : request.model_id());
    EXPECT_EQ(request.model().name(), "") << "a resend must bind no name";
    return Next();
  }

  absl::Mutex mutex_;
  std::deque<Failure> failures_;
  std::unique_ptr<grpc::Server> server_;
};

v1::RunRequest ById(const std::string& id = "m") {
  v1::RunRequest request;
  request.set_model_id(id);
  return request;
}

CallOptions WithModelOfId(const std::string& id) {
  const auto model = std::make_shared<v1::Model>();
  model->set_name("prod");
  model->add_outputs(id);
  return {.model = model};
}

// Each test runs for a blocking call, an asynchronous one and a stream.
class RetriesTest : public testing::TestWithParam<std::string> {
 protected:
  static StatusCode Run(const Client& client, const CallOptions& options = {}) {
    if (GetParam() == "Blocking")
      return client.Run(ById(), options).status().code();
    const auto code = std::make_shared<std::promise<StatusCode>>();
    const auto done = [code](const Reply& reply) {
      code->set_value(reply.status().code());
    };
    RunStream stream(client, options);
    if (GetParam() == "Stream") {
      stream.Run(ById(), done);
    } else {
      client.RunAsync(ById(), done, options);
    }
    return code->get_future().get();
  }
};

INSTANTIATE_TEST_SUITE_P(, RetriesTest,
                         testing::Values("Blocking", "Async", "Stream"),
                         [](const auto& info) { return info.param; });

TEST_P(RetriesTest, RetriesWhatIsUnavailableOrBusy) {
  FlakyServer server({kDown, kBusy, {grpc::CANCELLED}});
  EXPECT_EQ(Run(Client(server.address)), StatusCode::kOk);
  EXPECT_EQ(server.requests, 4);
}

TEST_P(RetriesTest, RetriesNothingElse) {
  for (const grpc::StatusCode code :
       {grpc::RESOURCE_EXHAUSTED, grpc::INVALID_ARGUMENT, grpc::NOT_FOUND,
        grpc::INTERNAL, grpc::UNAUTHENTICATED}) {
    FlakyServer server({{code}});
    EXPECT_EQ(Run(Client(server.address)), static_cast<StatusCode>(code));
    EXPECT_EQ(server.requests, 1);
  }
}

TEST_P(RetriesTest, StopsAtMaxAttempts) {
  for (const int attempts : {1, 2}) {
    FlakyServer server({kDown, kDown, kDown});
    EXPECT_EQ(Run(Client(server.address, {.max_attempts = attempts})),
              StatusCode::kUnavailable);
    EXPECT_EQ(server.requests, attempts);
  }
}

TEST_P(RetriesTest, GivesUpIfTheDelayPassesTheDeadline) {
  FlakyServer server({kBusyForAnHour});
  EXPECT_EQ(
      Run(Client(server.address), {.deadline = absl::Now() + absl::Minutes(1)}),
      StatusCode::kResourceExhausted);
}

TEST_P(RetriesTest, WaitsAsAskedUntilStopped) {
  FlakyServer server({kBusyForAnHour});
  std::stop_source stop;
  const std::jthread stopper([&] {
    server.AwaitRequest();
    absl::SleepFor(absl::Milliseconds(100));
    stop.request_stop();
  });
  EXPECT_EQ(Run(Client(server.address), {.stop_token = stop.get_token()}),
            StatusCode::kCancelled);
  EXPECT_EQ(server.requests, 1);
}

TEST_P(RetriesTest, SendsTheModelOnNotFoundEvenWithoutRetries) {
  FlakyServer server({{grpc::NOT_FOUND}});
  const Client client(server.address, {.max_attempts = 1});
  EXPECT_EQ(Run(client, WithModelOfId("m")), StatusCode::kOk);
  EXPECT_EQ(server.requests, 2);
  // The server has it now, or else this wrong one would be noticed.
  EXPECT_EQ(Run(client, WithModelOfId("other")), StatusCode::kOk);
}

TEST_P(RetriesTest, SendsTheModelToTheTargetThatLacksIt) {
  FlakyServer first({{grpc::NOT_FOUND}});
  FlakyServer second({{grpc::NOT_FOUND}});
  const Client client(first.address + "," + second.address);
  // A target takes no turn until it is connected.
  while (first.requests == 0 || second.requests == 0) {
    ASSERT_EQ(Run(client, WithModelOfId("m")), StatusCode::kOk);
    ASSERT_NE(first.requests, 1);
    ASSERT_NE(second.requests, 1);
  }
}

TEST_P(RetriesTest, RefusesTheOutputsOfAnotherModel) {
  FlakyServer server({{grpc::NOT_FOUND}});
  EXPECT_EQ(Run(Client(server.address), WithModelOfId("other")),
            StatusCode::kNotFound);
  EXPECT_EQ(server.requests, 2);
}

TEST_P(RetriesTest, RetriesOnAnotherTarget) {
  FlakyServer server;
  const Client client("unix:no-such-socket," + server.address,
                      {.max_attempts = 2});
  EXPECT_EQ(client.CheckHealth(), absl::OkStatus());
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Run(client), StatusCode::kOk);
}

TEST_P(RetriesTest, WaitsForWhicheverTargetComesUp) {
  const std::string late =
      absl::StrCat("unix-abstract:qconv-test-", std::random_device()());
  std::unique_ptr<FlakyServer> server;
  const std::jthread starter([&] {
    absl::SleepFor(absl::Milliseconds(100));
    server = std::make_unique<FlakyServer>(std::deque<Failure>(), late);
  });
  EXPECT_EQ(
      Run(Client("unix:no-such-socket," + late), {.wait_for_ready = true}),
      StatusCode::kOk);
}

TEST_P(RetriesTest, UnusableOptionsFailEachCall) {
  EXPECT_EQ(Run(Client("")), StatusCode::kInvalidArgument);
}

TEST(DeleteModelTest, IsRepeatedOnlyIfItWasRefused) {
  FlakyServer server({kBusy, kDown});
  EXPECT_EQ(Client(server.address).DeleteModel({}).status().code(),
            StatusCode::kUnavailable);
  EXPECT_EQ(server.requests, 2);
}

TEST(SetModelNameTest, IsRepeatedOnlyOnTheReplicaThatRefusedIt) {
  FlakyServer busy({kBusy, kBusy});
  FlakyServer idle({{}, kDown});
  const Client client(busy.address + "," + idle.address);
  EXPECT_EQ(client.SetModelName({}).status(), absl::OkStatus());
  EXPECT_EQ(busy.requests, 3);
  EXPECT_EQ(idle.requests, 1);
  EXPECT_THAT(client.SetModelName({}).status().message(),
              HasSubstr("missed " + idle.address));
  EXPECT_EQ(idle.requests, 2);
}

TEST(DestructionTest, CancelsAChangeThatWaitsForAReplica) {
  FlakyServer server;
  absl::Status status;
  {
    const Client client("unix:no-such-socket," + server.address);
    client.DeleteModelAsync(
        {}, [&status](const auto& reply) { status = reply.status(); },
        {.wait_for_ready = true});
    server.AwaitRequest();
  }
  EXPECT_EQ(status.code(), StatusCode::kCancelled);
  EXPECT_THAT(status.message(), HasSubstr("unix:no-such-socket"));
}

TEST(DestructionTest, CancelsRequestsThatWaitToBeRetried) {
  FlakyServer server({kBusyForAnHour, kBusyForAnHour});
  std::atomic<int> cancelled = 0;
  const auto done = [&cancelled](const Reply& reply) {
    if (absl::IsCancelled(reply.status())) ++cancelled;
  };
  {
    const Client client(server.address);
    RunStream stream(client);
    client.RunAsync(ById(), done);
    stream.Run(ById(), done);
    server.AwaitRequest();
    absl::SleepFor(absl::Milliseconds(50));
  }
  EXPECT_EQ(cancelled, 2);
}

TEST(StreamRetriesTest, MovesUnansweredRunsToANewCall) {
  for (const Failure& failure : {kDown, kDraining}) {
    FlakyServer server({{}, {}, failure});
    const Client client(server.address);
    RunStream stream(client);
    std::atomic<int> right = 0;
    for (int i = 0; i < 20; ++i) {
      stream.Run(ById(absl::StrCat(i)), [&right, i](const Reply& reply) {
        if (reply.ok() && reply->model_id() == absl::StrCat(i)) ++right;
      });
    }
    EXPECT_EQ(stream.Finish(), absl::OkStatus());
    EXPECT_EQ(right, 20);
    EXPECT_EQ(server.requests, 21);
    EXPECT_EQ(server.streams, 2);
  }
}

TEST(BalancingTest, TakesTurnsAmongHealthyServers) {
  for (const std::string_view scheme : {"", "ipv4:"}) {
    FlakyServer first;
    FlakyServer second;
    const Client client(
        absl::StrCat(scheme, first.address, ",", second.address));
    // The client learns of a connection, or of a change of health, a bit later.
    const auto settles_at = [&](int share_of_ten) {
      for (int round = 0; round < 1000; ++round) {
        const int before = first.requests;
        for (int i = 0; i < 10; ++i) EXPECT_TRUE(client.Run(ById()).ok());
        if (first.requests - before == share_of_ten) return true;
      }
      return false;
    };
    EXPECT_TRUE(settles_at(5)) << scheme;
    first.StopServing();
    EXPECT_TRUE(settles_at(0)) << scheme;
  }
}

TEST(ClientOptionsTest, ErrorsNameTheCause) {
  const FlakyServer server;
  const auto error = [](const std::string& target,
                        const ClientOptions& options) {
    return std::string(Client(target, options).CheckHealth().message());
  };
  const std::string& local = server.address;
  EXPECT_EQ(error(local, {.token = "secret"}), "");
  EXPECT_THAT(error(local + ",", {}), HasSubstr("target: got an empty one"));
  EXPECT_THAT(error(local, {.max_attempts = 0}), HasSubstr("max_attempts"));
  EXPECT_THAT(error(local, {.token = "a\nb"}), HasSubstr("token: expected"));
  EXPECT_THAT(error(local, {.tls_ca = "ca.pem"}),
              HasSubstr("tls_ca: expected"));
  EXPECT_THAT(error(local, {.tls_key = "key"}), HasSubstr("both or neither"));
  // The same server, by a name that is not known to be local.
  EXPECT_THAT(
      error(absl::StrCat(local, ",dns:///", local), {.token = "secret"}),
      HasSubstr("in clear text"));
}

}  // namespace
}  // namespace qconv
