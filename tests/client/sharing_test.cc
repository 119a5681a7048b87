// Ordinary runs, whose large tensors the client moves to shared memory.

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <future>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "qconv/client.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;
using Reply = absl::StatusOr<v1::RunResponse>;

const server::Options kSharing = {.shared_memory = {.enabled = true}};

v1::Tensor Large(int seed) {
  return Image(static_cast<uint8_t>(seed), {1, 256, 256, 1});
}

std::set<std::filesystem::path> OwnObjects() {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm")) {
    const std::string name = entry.path().filename();
    if (name.starts_with(absl::StrCat("qconv-", getpid(), "-"))) {
      paths.insert(entry.path());
    }
  }
  return paths;
}

enum class Way { kBlocking, kAsync, kStream };

class SharingTest : public ::testing::TestWithParam<Way> {
 protected:
  static Reply Send(const Client& client, const v1::Tensor& input,
                    const CallOptions& options = {}) {
    const v1::RunRequest request = RunByName("m", input);
    if (GetParam() == Way::kBlocking) return client.Run(request, options);
    std::promise<Reply> promise;
    std::future<Reply> reply = promise.get_future();
    auto done = [promise = std::move(promise)](Reply result) mutable {
      promise.set_value(std::move(result));
    };
    if (GetParam() == Way::kAsync) {
      client.RunAsync(request, std::move(done), options);
      return reply.get();
    }
    RunStream stream(client, options);
    stream.Run(request, std::move(done));
    return reply.get();
  }

  // The first run of a client goes by messages.
  static void ExpectRuns(const Client& client, const v1::Conv& conv,
                         int first_seed = 0) {
    for (int seed = first_seed; seed < first_seed + 3; ++seed) {
      const Reply reply = Send(client, Large(seed));
      ASSERT_EQ(reply.status(), absl::OkStatus());
      EXPECT_TRUE(reply->outputs(0).data() == Expected(conv, Large(seed)));
    }
  }

  void TearDown() override { EXPECT_THAT(OwnObjects(), IsEmpty()); }
};

TEST_P(SharingTest, OneObjectHoldsTheInputAndTheOutput) {
  TestServer server(kSharing);
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  const Client client(server.server().address());
  ExpectRuns(client, Filter(1));
  const auto objects = OwnObjects();
  ASSERT_THAT(objects, SizeIs(1));
  EXPECT_EQ(std::filesystem::file_size(*objects.begin()), 256 * 256 * (1 + 16));

  std::vector<std::jthread> threads;
  for (const int seed : {10, 20, 30}) {
    threads.emplace_back([&, seed] { ExpectRuns(client, Filter(1), seed); });
  }
}

TEST_P(SharingTest, BothSidesMustAllowIt) {
  for (const bool offered : {false, true}) {
    TestServer server({.shared_memory = {.enabled = offered}});
    ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
    const Client client(server.server().address(), {.shared_memory = !offered});
    ExpectRuns(client, Filter(1));
    EXPECT_THAT(OwnObjects(), IsEmpty());
  }
}

TEST_P(SharingTest, AnObjectThatTheServerCannotSeeFailsNoRun) {
  TestServer server(kSharing);
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  const Client client(server.server().address(), {.max_attempts = 1});
  ExpectRuns(client, Filter(1));
  ASSERT_THAT(OwnObjects(), SizeIs(1));
  std::filesystem::remove(*OwnObjects().begin());
  ExpectRuns(client, Filter(1), 3);
}

TEST_P(SharingTest, ANameMayMoveToOutputsOfOtherSizes) {
  TestServer server(kSharing);
  const Client client(server.server().address());
  for (const int64_t channels : {2, 1, 4}) {
    const v1::Conv conv = Filter(1, {channels, 3, 3, 1});
    v1::SetModelNameRequest move;
    move.set_model_id(server.Create(ModelOf(conv))->id());
    move.set_name("m");
    ASSERT_TRUE(client.SetModelName(move).ok());
    ExpectRuns(client, conv);
  }
}

TEST_P(SharingTest, TheObjectOfACancelledRunIsNotUsedAgain) {
  TestServer server(kSharing, TestServer::Devices::kFake);
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "m")).ok());
  const Client client(server.server().address());
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(Send(client, Large(i)).ok());
  ASSERT_THAT(OwnObjects(), SizeIs(1));

  server.device().Hold();
  std::stop_source stop;
  auto cancelled = std::async(std::launch::async, [&] {
    return Send(client, Large(2), {.stop_token = stop.get_token()});
  });
  server.device().AwaitBatches(3);
  stop.request_stop();
  EXPECT_EQ(cancelled.get().status().code(), absl::StatusCode::kCancelled);
  EXPECT_THAT(OwnObjects(), IsEmpty());
  server.device().Release();
  EXPECT_TRUE(Send(client, Large(3))->outputs(0).data() == Large(3).data());
}

INSTANTIATE_TEST_SUITE_P(EachWay, SharingTest,
                         ::testing::Values(Way::kBlocking, Way::kAsync,
                                           Way::kStream));

TEST(SharedRequestTest, HasNoFieldThatTheClientWouldLeaveOut) {
  // WithoutData, in client/internal/sharing.cc, copies them one by one.
  EXPECT_EQ(v1::RunRequest::descriptor()->field_count(), 9);
  EXPECT_EQ(v1::Tensor::descriptor()->field_count(), 7);
}

}  // namespace
}  // namespace qconv::testing
