// What a request gets from the engine when its OpenCL device fails.

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "engine/engine.h"
#include "engine/testing/fake_device.h"
#include "engine/testing/opencl/test_rig.h"

namespace qconv::opencl {
namespace {

using ::absl::StatusCode;

class FallbackTest : public RigTest {
 protected:
  FallbackTest() {
    std::vector<std::unique_ptr<Device>> devices;
    devices.push_back(std::make_unique<FakeDevice>());
    devices.push_back(Open({kGood}));
    engine_.emplace(std::move(devices), EngineOptions());
  }

  absl::StatusOr<RunStats> Convolve(const std::string& device,
                                    int64_t width = 10) {
    const testing::RandomCase test = CopyCase(width);
    std::promise<absl::StatusOr<ModelHandle>> loaded;
    auto model = loaded.get_future();
    engine_->Load(
        {.id = "copy", .describe = [&] { return test.spec; }, .device = device},
        [loaded = std::move(loaded)](auto result) mutable {
          loaded.set_value(std::move(result));
        });
    RunRequest request = {.inputs = test.inputs, .device = device};
    QCONV_ASSIGN_OR_RETURN(request.model, model.get());

    std::vector<uint8_t> output(width);
    QCONV_ASSIGN_OR_RETURN(PlannedRun run, engine_->Plan(std::move(request)));
    std::promise<absl::StatusOr<RunStats>> ran;
    auto future = ran.get_future();
    engine_->Submit(std::move(run), {output},
                    [ran = std::move(ran)](auto result) mutable {
                      ran.set_value(std::move(result));
                    });
    QCONV_ASSIGN_OR_RETURN(RunStats stats, future.get());
    EXPECT_EQ(output, *test.storage[0]);
    return stats;
  }

  // With the fault in place, for a request that names the device and one that
  // does not.
  void ExpectFailure(StatusCode code, const std::string& cause,
                     int64_t width = 10) {
    EXPECT_THAT(Convolve("opencl", width).status(), IsError(code, cause));
    const RunStats stats = Convolve("", width).value();
    EXPECT_EQ(stats.device, "cpu");
    EXPECT_THAT(stats.fallback_cause, IsError(code, cause));
    EXPECT_EQ(engine_->fallback_count(), 1);
  }

  std::optional<Engine> engine_;
};

TEST_F(FallbackTest, AfterAFailedBuild) {
  EXPECT_EQ(Convolve("cpu").value().device, "cpu");
  Fail("clBuildProgram", CL_BUILD_PROGRAM_FAILURE, 2);
  ExpectFailure(StatusCode::kInternal, "CL_BUILD_PROGRAM_FAILURE");
  EXPECT_EQ(engine_->default_device().info().id, "opencl:0");
}

TEST_F(FallbackTest, AfterAFailedAllocation) {
  EXPECT_EQ(Convolve("opencl").value().device, "opencl:0");
  Fail("clCreateBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE, 2);
  ExpectFailure(StatusCode::kResourceExhausted,
                "CL_MEM_OBJECT_ALLOCATION_FAILURE", 10'000);
  EXPECT_EQ(Convolve("", 10'000).value().device, "opencl:0");
}

TEST_F(FallbackTest, AfterTheDeviceIsLost) {
  EXPECT_EQ(Convolve("opencl").value().device, "opencl:0");
  LoseDevice();
  ExpectFailure(
      StatusCode::kUnavailable,
      "opencl:0 is lost: clEnqueueWriteBuffer returned CL_OUT_OF_RESOURCES");
  EXPECT_EQ(engine_->default_device().info().id, "cpu");
}

}  // namespace
}  // namespace qconv::opencl
