// Cancellations, deadlines, deleted models and a shutdown, all at once. It is
// meant above all for the sanitizers.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using std::chrono::microseconds;

constexpr int kClients = 8;
constexpr int kCallsEach = 150;
constexpr int kInputs = 6;

// The parameter tells whether the server shuts down in the middle.
class StormTest : public ::testing::TestWithParam<bool> {
 protected:
  StormTest() {
    for (uint8_t i = 0; i < kInputs; ++i) {
      inputs_[i] = Image(i, {1 + i % 2, 24 + i % 3, 24, 16});
      expected_[i] = Expected(conv_, inputs_[i]);
    }
  }

  // Under the load of the storm, on whatever machine this is.
  void MeasureMedianLatency() {
    constexpr int kSamples = 5;
    std::vector<microseconds> latencies(int64_t{kClients} * kSamples);
    InEachClient([&](int client) {
      for (int i = 0; i < kSamples; ++i) {
        const auto start = std::chrono::steady_clock::now();
        Check(server_.Call(&Stub::Run, RunByName("m", inputs_[i])).status());
        latencies[client * kSamples + i] = std::chrono::ceil<microseconds>(
            std::chrono::steady_clock::now() - start);
      }
    });
    std::ranges::sort(latencies);
    median_ = latencies[latencies.size() / 2];
  }

  template <typename Function>
  static void InEachClient(Function function) {
    std::array<std::jthread, kClients> clients;
    for (int i = 0; i < kClients; ++i) clients[i] = std::jthread(function, i);
  }

  void MakeCall(std::mt19937& rng) {
    grpc::ClientContext context;
    const microseconds patience(rng() % (2 * median_.count()));
    std::jthread canceller;
    if (const auto fate = rng() % 3; fate == 0) {
      context.set_deadline(std::chrono::system_clock::now() + patience);
    } else if (fate == 1) {
      canceller = std::jthread([&context, patience] {
        std::this_thread::sleep_for(patience);
        context.TryCancel();
      });
    }
    const int input = static_cast<int>(rng() % kInputs);
    const auto kind = rng() % 16;
    if (kind == 0) {
      ReplaceModel(context);
    } else if (kind < 4) {
      const auto reply = server_.Call(
          &Stub::Convolve, ConvolveOf(conv_, inputs_[input]), &context);
      if (Check(reply.status())) CheckOutput(reply->output(), input);
    } else if (kind < 10) {
      const auto reply = server_.Call(&Stub::Run, RunOf(input, rng), &context);
      if (Check(reply.status())) CheckOutput(reply->outputs(0), input);
    } else {
      Stream(context, input + 1, rng);
    }
    ++calls_;
  }

  v1::RunRequest RunOf(int input, std::mt19937& rng) const {
    v1::RunRequest request = RunByName("m", inputs_[input]);
    if (rng() % 8 == 0) *request.mutable_model() = model_;
    request.set_priority(static_cast<v1::Priority>(rng() % 4));
    return request;
  }

  void ReplaceModel(grpc::ClientContext& context) {
    v1::DeleteModelRequest request;
    request.set_model_name("m");
    Check(server_.Call(&Stub::DeleteModel, request, &context).status());
    Check(server_.Create(model_).status());
  }

  void Stream(grpc::ClientContext& context, int count, std::mt19937& rng) {
    const auto stream = server_.stub().RunStream(&context);
    for (int input = 0; input < count; ++input) {
      v1::RunStreamRequest message;
      message.set_id(input);
      *message.mutable_request() = RunOf(input, rng);
      stream->Write(message);
    }
    stream->WritesDone();
    std::set<int64_t> answered;
    for (v1::RunStreamResponse reply; stream->Read(&reply);) {
      EXPECT_TRUE(answered.insert(reply.id()).second);
      if (Check({static_cast<StatusCode>(reply.status().code()),
                 reply.status().message()})) {
        CheckOutput(reply.response().outputs(0), reply.id());
      }
    }
    if (Check(FromGrpc(stream->Finish()))) {
      EXPECT_EQ(answered.size(), count);
    }
  }

  // Whether it is OK. It may be only what the storm explains.
  bool Check(const absl::Status& status) {
    if (absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) {
      ++abandoned_;
    } else {
      EXPECT_TRUE(status.ok() || absl::IsNotFound(status) ||
                  absl::IsResourceExhausted(status) ||
                  (stopping_ && absl::IsUnavailable(status)))
          << status;
    }
    return status.ok();
  }

  void CheckOutput(const v1::Tensor& output, int64_t input) {
    EXPECT_TRUE(output.data() == expected_.at(input)) << "input " << input;
    ++answers_;
  }

  const v1::Conv conv_ = Filter(1, {16, 3, 3, 16});
  const v1::Model model_ = ModelOf(conv_, "m");
  std::array<v1::Tensor, kInputs> inputs_;
  std::array<std::string, kInputs> expected_;
  // Limits that the storm reaches now and then.
  TestServer server_{{.cpu = {.threads = 2},
                      .engine = {.batch = {.max_size = 4}},
                      .calls = {.requests = 16,
                                .request_memory_bytes = 1 << 20,
                                .stream_requests = 4}}};
  microseconds median_{0};
  std::atomic<bool> stopping_ = false;
  std::atomic<int> calls_ = 0;
  std::atomic<int> answers_ = 0;
  std::atomic<int> abandoned_ = 0;
};

TEST_P(StormTest, AnswersAreRightAndEveryQuotaIsReturned) {
  ASSERT_TRUE(server_.Create(model_).ok());
  MeasureMedianLatency();
  {
    const std::jthread stopper([this] {
      if (!GetParam()) return;
      while (calls_ < kClients * kCallsEach / 2) {
        std::this_thread::sleep_for(median_);
      }
      stopping_ = true;
      server_.server().Shutdown(median_);
    });
    InEachClient([this](int client) {
      std::mt19937 rng(client);
      for (int i = 0; i < kCallsEach; ++i) MakeCall(rng);
    });
  }
  EXPECT_GT(answers_, 0);
  EXPECT_GT(abandoned_, 0);

  // The server learns of the last cancellations after their clients.
  const auto give_up =
      std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (server_.server().usage() != server::CallUsage() &&
         std::chrono::steady_clock::now() < give_up) {
    std::this_thread::sleep_for(median_);
  }
  EXPECT_THAT(server_.server().usage(), ::testing::FieldsAre(0, 0, 0));
}

INSTANTIATE_TEST_SUITE_P(Shutdown, StormTest, ::testing::Bool());

}  // namespace
}  // namespace qconv::testing
