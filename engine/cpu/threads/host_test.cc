// The thread pool, and how many threads it gets.

#include <sched.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/cpu/threads/lanes.h"
#include "engine/cpu/threads/processor.h"
#include "engine/cpu/threads/thread_pool.h"
#include "engine/support/clock.h"
#include "engine/support/spin.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::testing::Each;

TEST(ThreadPoolTest, RunsEveryTaskOnceInEachJob) {
  ThreadPool pool(4);
  for (int job = 0; job < 3000; ++job) {
    std::vector<int> runs(job % 37);
    pool.Run(std::ssize(runs), [&](int64_t task, int) { ++runs[task]; });
    ASSERT_THAT(runs, Each(1));
  }
}

TEST(ThreadPoolTest, WakesSleepingWorkersAndNumbersThem) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> started = 0;
  std::vector<int> tasks_of_thread(3);
  pool.Run(3, [&](int64_t, int thread) {
    ++tasks_of_thread[thread];
    ++started;
    while (started < 3) std::this_thread::yield();
  });
  EXPECT_THAT(tasks_of_thread, Each(1));
}

TEST(ThreadPoolTest, NoWakeUpIsLost) {
  ThreadPool pool(2);
  // About when the worker, and then the caller, give up spinning.
  for (int delay = 0; delay < 200; ++delay) {
    const auto dawdle = [&] {
      SpinUntil(std::chrono::microseconds(delay), [] { return false; });
    };
    dawdle();
    std::atomic<int> started = 0;
    pool.Run(2, [&](int64_t, int thread) {
      ++started;
      while (started < 2) std::this_thread::yield();
      if (thread == 1) dawdle();
    });
    ASSERT_EQ(started, 2);
  }
}

TEST(ThreadPoolTest, AFailedAllocationReachesTheCaller) {
  ThreadPool pool(3);
  const auto fail_last = [](int64_t task, int) {
    if (task == 29) throw std::bad_alloc();
  };
  EXPECT_THROW(pool.Run(30, fail_last), std::bad_alloc);
  EXPECT_NO_THROW(pool.Run(29, fail_last));
}

TEST(LanesTest, LowerWorkWaitsUntilHigherWorkEnds) {
  Lanes lanes(2);
  std::atomic<int> low_tasks = 0;
  const Lanes::Turn low(lanes, Priority::kLow);
  std::jthread runner;
  {
    const Lanes::Turn high(lanes, Priority::kHigh);
    runner = std::jthread([&] {
      Team(low.workers()).Run(10, [&](int64_t, Scratch&) { ++low_tasks; });
    });
    Team(high.workers()).Run(10, [](int64_t, Scratch&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    });
    EXPECT_EQ(low_tasks, 0);
  }
  runner.join();
  EXPECT_EQ(low_tasks, 10);
}

TEST(LanesTest, StreamsShareALaneAndPauseLowerWorkUntilTheLastEnds) {
  Lanes lanes(2);
  const Lanes::Turn low(lanes, Priority::kLow);
  {
    const Lanes::Stream first(lanes, Priority::kNormal);
    {
      const Lanes::Stream second(lanes, Priority::kNormal);
      EXPECT_NE(&first.scratch(), &second.scratch());
      const Lanes::Turn high(lanes, Priority::kHigh);
      EXPECT_TRUE(*first.scratch().paused && *second.scratch().paused);
    }
    EXPECT_FALSE(*first.scratch().paused);
    EXPECT_TRUE(low.workers().paused);
  }
  EXPECT_FALSE(low.workers().paused);
}

class CgroupTest : public ::testing::Test {
 protected:
  ~CgroupTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  const std::filesystem::path root_ = ::testing::TempDir() + "/root";
};

TEST_F(CgroupTest, Version2TakesTheTightestAncestor) {
  Write("proc/self/cgroup", "0::/pods/one/server\n");
  Write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  Write("sys/fs/cgroup/pods/one/cpu.max", "250000 100000\n");
  Write("sys/fs/cgroup/pods/one/server/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root_), 2.5);
}

TEST_F(CgroupTest, Version1SeenFromInsideAContainer) {
  Write("proc/self/cgroup", "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupCpuQuota(root_), 0.5);
}

TEST_F(CgroupTest, NoQuota) {
  EXPECT_EQ(CgroupCpuQuota(root_), std::nullopt);
  Write("proc/self/cgroup", "4:cpu:/\n0::/\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupCpuQuota(root_), std::nullopt);
}

TEST(UsableCoresTest, FollowsTheAffinityMask) {
  std::jthread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(UsableCores(), 1);
  }).join();
}

TEST(CadenceTest, OnlyWorkThatCameBackAtOnceIsWaitedFor) {
  using std::chrono::microseconds;
  const Time start = Time() + std::chrono::hours(1);
  Cadence cadence;
  cadence.Begin(start);
  EXPECT_EQ(cadence.spin_time().count(), 0);
  cadence.End(start + microseconds(9000));
  cadence.Begin(start + microseconds(9500));
  EXPECT_GT(cadence.spin_time(), microseconds(500));
  cadence.End(start + microseconds(10000));
  cadence.Begin(start + microseconds(20000));
  EXPECT_EQ(cadence.spin_time().count(), 0);
}

}  // namespace
}  // namespace qconv::cpu
