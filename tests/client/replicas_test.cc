// The client library against several server processes.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "qconv/client.h"
#include "tests/client/doubler.h"
#include "tests/client/server_process.h"

namespace qconv {
namespace {

using ::testing::HasSubstr;
using Reply = absl::StatusOr<v1::RunResponse>;
using Send = std::function<void(v1::RunRequest, Callback<v1::RunResponse>)>;

// Closed loops of runs, each reply to which is checked.
class Load {
 public:
  explicit Load(std::string model_id) : model_id_(std::move(model_id)) {}

  void Add(Send send) {
    loops_.emplace_back(std::bind_front(&Load::Loop, this, std::move(send)));
  }

  // Waits for this many more replies.
  bool Await(int count) {
    const absl::MutexLock lock(mutex_);
    const auto enough = [this, goal = replies_ + count] {
      return replies_ >= goal;
    };
    return mutex_.AwaitWithTimeout(absl::Condition(&enough), absl::Seconds(60));
  }

 private:
  static constexpr int kMaxRuns = 1'000'000;
  static constexpr int kInFlight = 4;

  void Loop(const Send& send, const std::stop_token& stop) {
    const auto slots = std::make_shared<std::counting_semaphore<>>(kInFlight);
    for (int i = 0; i < kMaxRuns && !stop.stop_requested(); ++i) {
      const auto value = static_cast<int8_t>(i % 64);
      v1::RunRequest request;
      request.set_model_id(model_id_);
      *request.add_inputs() = Pixel(value);
      slots->acquire();
      send(std::move(request), [this, slots, value](const Reply& reply) {
        EXPECT_EQ(reply.status(), absl::OkStatus());
        if (reply.ok()) {
          EXPECT_EQ(First(reply->outputs(0)), 2 * value);
        }
        {
          const absl::MutexLock lock(mutex_);
          ++replies_;
        }
        slots->release();
      });
    }
    for (int i = 0; i < kInFlight; ++i) slots->acquire();
  }

  const std::string model_id_;
  absl::Mutex mutex_;
  int replies_ = 0;
  std::vector<std::jthread> loops_;
};

// The parameter begins the target. With "ipv4:", gRPC balances by itself, as it
// does over the addresses of a DNS name.
using ReplicasTest = testing::TestWithParam<std::string>;

INSTANTIATE_TEST_SUITE_P(, ReplicasTest, testing::Values("", "ipv4:"));

TEST_P(ReplicasTest, LosingTwoOfThreeFailsNoRequest) {
  std::array<ServerProcess, 3> servers;
  const Client client(absl::StrCat(GetParam(), servers[0].address(), ",",
                                   servers[1].address(), ",",
                                   servers[2].address()));
  const CallOptions options = {
      .deadline = absl::Now() + absl::Minutes(2),
      .model = std::make_shared<v1::Model>(CreateDoubler().model())};
  // Only one replica gets it.
  const std::string id =
      Client(servers[0].address()).CreateModel(CreateDoubler()).value().id();

  // Enough streams for each replica to have one.
  std::vector<std::unique_ptr<RunStream>> streams(6);
  {
    Load load(id);
    for (int i = 0; i < 2; ++i) {
      load.Add(
          [&](const v1::RunRequest& request, Callback<v1::RunResponse> done) {
            std::move(done)(client.Run(request, options));
          });
      load.Add([&](v1::RunRequest request, Callback<v1::RunResponse> done) {
        client.RunAsync(std::move(request), std::move(done), options);
      });
    }
    ASSERT_TRUE(load.Await(300));
    for (std::unique_ptr<RunStream>& stream : streams) {
      stream = std::make_unique<RunStream>(client, options);
      load.Add(std::bind_front(&RunStream::Run, stream.get()));
    }
    ASSERT_TRUE(load.Await(2000));
    for (const ServerProcess& server : servers) {
      EXPECT_EQ(Client(server.address()).ListModels({}).value().models_size(),
                1);
    }
    EXPECT_EQ(servers[0].Stop(SIGTERM), 0);
    ASSERT_TRUE(load.Await(2000));
    EXPECT_EQ(servers[1].Stop(SIGKILL), -1);
    ASSERT_TRUE(load.Await(2000));
  }
  for (const auto& stream : streams)
    EXPECT_EQ(stream->Finish(), absl::OkStatus());
}

// Two servers behind one target, and a client of each alone.
class ChangesTest : public testing::TestWithParam<std::string> {
 protected:
  // The id that the name has on each server, which is empty if it has none.
  std::vector<std::string> Meanings(const std::string& name) const {
    v1::GetModelRequest request;
    request.set_model_name(name);
    std::vector<std::string> ids;
    for (const Client* alone : {&first_, &second_}) {
      ids.push_back(alone->GetModel(request).value_or(v1::ModelInfo()).id());
    }
    return ids;
  }

  static v1::CreateModelRequest CreateOther(const std::string& name) {
    v1::CreateModelRequest request = CreateDoubler();
    request.mutable_model()->set_name(name);
    request.mutable_model()
        ->mutable_nodes(0)
        ->mutable_conv()
        ->mutable_weights()
        ->set_data("\3");
    return request;
  }

  static v1::SetModelNameRequest MoveTo(const std::string& id) {
    v1::SetModelNameRequest request;
    request.set_model_id(id);
    request.set_name("doubler");
    return request;
  }

  static v1::DeleteModelRequest Deletion() {
    v1::DeleteModelRequest request;
    request.set_model_name("doubler");
    return request;
  }

  std::array<ServerProcess, 2> servers_ = {ServerProcess({"--noopencl"}),
                                           ServerProcess({"--noopencl"})};
  const Client first_{servers_[0].address()};
  const Client second_{servers_[1].address()};
  const Client client_{absl::StrCat(GetParam(), servers_[0].address(), ",",
                                    servers_[1].address())};
};

INSTANTIATE_TEST_SUITE_P(, ChangesTest, testing::Values("", "ipv4:"));

TEST_P(ChangesTest, ReachEveryReplica) {
  const std::string old_id = client_.CreateModel(CreateDoubler()).value().id();
  EXPECT_THAT(Meanings("doubler"), testing::Each(old_id));
  EXPECT_TRUE(absl::IsAlreadyExists(
      client_.CreateModel(CreateOther("doubler")).status()));
  const std::string id = client_.CreateModel(CreateOther("")).value().id();
  EXPECT_EQ(client_.SetModelName(MoveTo(id)).value().previous_model_id(),
            old_id);
  EXPECT_THAT(Meanings("doubler"), testing::Each(id));
  ASSERT_TRUE(first_.DeleteModel(Deletion()).ok());
  EXPECT_EQ(client_.DeleteModel(Deletion()).status(), absl::OkStatus());
  EXPECT_THAT(Meanings("doubler"), testing::Each(""));
  EXPECT_TRUE(absl::IsNotFound(client_.DeleteModel(Deletion()).status()));
}

TEST_P(ChangesTest, NameTheReplicaThatTheyMissed) {
  const std::string missed = "missed " + servers_[1].address();
  ASSERT_TRUE(second_.CreateModel(CreateOther("doubler")).ok());
  const absl::Status refusal = client_.CreateModel(CreateDoubler()).status();
  EXPECT_TRUE(absl::IsAlreadyExists(refusal));
  EXPECT_THAT(refusal.message(), HasSubstr(missed));

  v1::SetModelNameRequest by_name = MoveTo("");
  by_name.set_model_name("doubler");
  EXPECT_TRUE(
      absl::IsFailedPrecondition(client_.SetModelName(by_name).status()));

  servers_[1].Stop(SIGKILL);
  const v1::ModelInfo unnamed = client_.CreateModel(CreateOther("")).value();
  EXPECT_THAT(unnamed.warnings(), testing::Contains(HasSubstr(missed)));
  for (const absl::Status& status :
       {client_.CreateModel(CreateDoubler()).status(),
        client_.SetModelName(MoveTo(unnamed.id())).status(),
        client_.DeleteModel(Deletion()).status()}) {
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr(missed));
    EXPECT_THAT(status.message(),
                HasSubstr("reached " + servers_[0].address()));
  }
}

TEST_P(ChangesTest, AResendReachesTheReplicaThatLacksTheModelAndBindsNoName) {
  const CallOptions options = {
      .model = std::make_shared<v1::Model>(CreateDoubler().model())};
  v1::RunRequest run;
  run.set_model_id(first_.CreateModel(CreateDoubler()).value().id());
  *run.add_inputs() = Pixel(1);
  const auto run_async = [&] {
    std::promise<Reply> promise;
    std::future<Reply> reply = promise.get_future();
    client_.RunAsync(
        run,
        [promise = std::move(promise)](Reply result) mutable {
          promise.set_value(std::move(result));
        },
        options);
    return reply.get();
  };
  v1::DeleteModelRequest deletion;
  deletion.set_model_id(run.model_id());
  for (const bool blocks : {true, false}) {
    for (int i = 0; i < 1000 && second_.ListModels({})->models().empty(); ++i) {
      const Reply reply = blocks ? client_.Run(run, options) : run_async();
      ASSERT_EQ(First(reply.value().outputs(0)), 2);
    }
    EXPECT_THAT(Meanings("doubler"), testing::ElementsAre(run.model_id(), ""));
    EXPECT_EQ(second_.DeleteModel(deletion).status(), absl::OkStatus());
  }
}

}  // namespace
}  // namespace qconv
