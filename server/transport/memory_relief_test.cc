#include "server/transport/memory_relief.h"

#include <chrono>
#include <cstdint>
#include <deque>
#include <string>

#include "engine/support/quota.h"
#include "gtest/gtest.h"
#include "server/memory/heap.h"

namespace qconv::server {
namespace {

using std::chrono_literals::operator""ms;

constexpr int64_t kLimit = 100 << 20;

struct FakeCall : WatchedCall {
  Waits waits() override { return fate == '.' ? waiting : Waits(); }
  void EndIfStalled(Time /*cutoff*/) override {}
  void RefuseArrival() override { fate = 'R'; }
  void DropReplies() override { fate = 'D'; }

  Waits waiting;
  char fate = '.';
};

class MemoryReliefTest : public ::testing::Test {
 protected:
  MemoryReliefTest() { heap_bytes = buffer_bytes = 0; }

  void Add(const WatchedCall::Waits& waits) {
    calls_.emplace_back().waiting = waits;
    watched_.insert(&calls_.back());
  }

  // What has become of each call after one more check.
  std::string Fates(int64_t bytes_in_buffers) {
    heap_bytes += bytes_in_buffers - buffer_bytes.exchange(bytes_in_buffers);
    relief_.Check(watched_, now_);
    std::string fates;
    for (const FakeCall& call : calls_) fates += call.fate;
    return fates;
  }

  const Time now_ = Time() + std::chrono::hours(1);
  Quota quota_{kLimit, "bytes"};
  int64_t engine_bytes_ = 0;
  MemoryRelief relief_{{.receive_memory_bytes = kLimit}, quota_, [this] {
                         return engine_bytes_;
                       }};
  std::deque<FakeCall> calls_;
  WatchedCalls watched_;
};

TEST_F(MemoryReliefTest, RefusesTheLaterHalfOfTheSlowRequests) {
  for (const auto age : {900ms, 800ms, 700ms, 600ms, 5ms})
    Add({.request = now_ - age});
  Add({.message = now_ - 500ms});
  EXPECT_EQ(Fates(kLimit), "......");
  engine_bytes_ = kLimit;
  EXPECT_EQ(Fates(2 * kLimit), "......");
  EXPECT_EQ(Fates(3 * kLimit), "..RR..");
}

TEST_F(MemoryReliefTest, OnlyGrowthWithNothingArrivingIsTakenForRest) {
  for (int i = 0; i < 100; ++i) Fates(2 * kLimit);
  for (const auto age : {200ms, 100ms}) Add({.request = now_ - age});
  for (int i = 0; i < 100; ++i) ASSERT_EQ(Fates(3 * kLimit), "..");
  EXPECT_EQ(Fates(3 * kLimit + 1), ".R");
}

TEST_F(MemoryReliefTest, LargeBlocksAreNoArrivals) {
  for (const auto age : {200ms, 100ms}) Add({.request = now_ - age});
  heap_bytes += 10 * kLimit;
  EXPECT_EQ(Fates(kLimit), "..");
}

TEST_F(MemoryReliefTest, AStoppedSenderGoesFirst) {
  for (const auto age : {20000ms, 100ms}) Add({.request = now_ - age});
  EXPECT_EQ(Fates(2 * kLimit), "R.");
}

TEST_F(MemoryReliefTest, EndsStreamsOnlyWellPastTheLimit) {
  for (const auto age : {20000ms, 100ms}) Add({.message = now_ - age});
  EXPECT_EQ(Fates(kLimit + kLimit / 8), "..");
  EXPECT_EQ(Fates(2 * kLimit), ".R");
}

TEST_F(MemoryReliefTest, DropsUnreadRepliesOnceAnotherIsRefused) {
  for (const auto age : {5000ms, 100ms}) Add({.reply = now_ - age});
  Reservation replies(quota_);
  replies.Resize(kLimit);
  EXPECT_EQ(Fates(0), "..");
  EXPECT_FALSE(Reservation(quota_).Grow(kLimit).ok());
  EXPECT_EQ(Fates(0), "D.");
}

}  // namespace
}  // namespace qconv::server
