#include "server/memory/default_limits.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace qconv::server {
namespace {

TEST(DefaultLimitsTest, AddUpToLessThanTheProcessHas) {
  for (int64_t usable = 256 << 20; usable < int64_t{1} << 40;
       usable += usable / 3) {
    const auto [calls, engine] = DefaultLimits(usable);
    EXPECT_LT(calls.request_memory_bytes + calls.receive_memory_bytes +
                  engine.model_cache_bytes + engine.layer_cache_bytes +
                  engine.plan_cache_bytes + engine.uncached_model_bytes,
              usable);
    EXPECT_GE(calls.receive_memory_bytes,
              LeastReceiveMemory(calls.message_bytes));
    EXPECT_LE(2 * engine.limits.model_bytes, engine.model_cache_bytes);
  }
}

TEST(DefaultLimitsTest, AreTheUsualOnesOnALargeMachine) {
  const auto [calls, engine] = DefaultLimits(int64_t{13} << 30);
  EXPECT_EQ(calls.message_bytes, CallLimits().message_bytes);
  EXPECT_EQ(engine.model_cache_bytes, EngineOptions().model_cache_bytes);
}

}  // namespace
}  // namespace qconv::server
