// The device apart from its kernels.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/images.h"
#include "engine/model/inputs.h"
#include "engine/model/plan.h"
#include "engine/opencl/device_factory.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/programs/compiler.h"
#include "engine/opencl/runtime/api.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/tensor/limits.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/opencl/device_tester.h"
#include "engine/testing/opencl/test_rig.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A case, prepared on a device.
struct Prepared {
  Prepared(OpenClDevice& device, int64_t width, int64_t batch = 1)
      : test(CopyCase(width, batch)),
        run(CaseRun::Create(test).value()),
        model(device.PrepareOpenCl(run->model, {}).value()) {}

  std::span<const Image> images() const { return run->images->images(); }
  absl::StatusOr<std::string> Execute() const {
    return model->Execute(run->plan, images());
  }

  testing::RandomCase test;
  std::unique_ptr<CaseRun> run;
  std::unique_ptr<OpenClModel> model;
};

absl::Status PrepareStatus(Device& device, const Limits& limits = {}) {
  const testing::RandomCase test = CopyCase(1);
  return device.Prepare(CaseRun::Create(test).value()->model, limits).status();
}

std::string KernelOf(Device& device) {
  std::string kernel;
  EXPECT_TRUE(Matches(device, CopyCase(20), &kernel, /*may_fall_back=*/true));
  return kernel;
}

using DeviceTest = RigTest;

TEST_F(DeviceTest, SaysWhyThereIsNone) {
  EXPECT_THAT(Api::Load("libNoOpenCL.so.1").status(),
              IsError(StatusCode::kNotFound, "libNoOpenCL.so.1"));
  EXPECT_THAT(Api::Load("libm.so.6").status(),
              IsError(StatusCode::kNotFound, "lacks clBuildProgram"));
  Fail("clGetPlatformIDs", -1001);
  EXPECT_THAT(CreateDevices({}, RiggedApi(), {}).status(),
              IsError(StatusCode::kNotFound, "no platform"));
  Fail("clCreateContext", CL_DEVICE_NOT_AVAILABLE, 100);
  EXPECT_THAT(CreateDevices({}, RiggedApi(), {}).status(),
              IsError(StatusCode::kNotFound,
                      "clCreateContext returned CL_DEVICE_NOT_AVAILABLE"));
}

TEST_F(DeviceTest, UsesTheFirstVariantThatBuildsAndChecksItself) {
  EXPECT_EQ(KernelOf(*Open({kUnbuildable, kWrong, kChecked, kTiled})), "good");
  EXPECT_THAT(PrepareStatus(*Open({kUnbuildable})),
              IsError(StatusCode::kInternal, "abacus"));
  EXPECT_THAT(PrepareStatus(*Open({kGood, kWrong}, {.variant = "wrong"})),
              IsError(StatusCode::kInternal, "differs from the reference"));
  EXPECT_TRUE(PrepareStatus(*Open({kWrong}, {.skip_self_check = true})).ok());
  EXPECT_EQ(KernelOf(*Open({kTiled}, {.tile = 7})), "good");
}

TEST_F(DeviceTest, CountsFallbacksAndTheTesterFailsOnOne) {
  const auto device = Open({kUnbuildable, kWrong, kChecked});
  EXPECT_THAT(Matches(*device, CopyCase(5)).message(),
              HasSubstr("a slower one"));
  EXPECT_EQ(device->kernel_fallbacks(), 2);
}

TEST_F(DeviceTest, AKeptSelfCheckDoesNotVouchForOtherPacking) {
  const OpenClOptions options = {.cache_dir = Folder()};
  ASSERT_TRUE(PrepareStatus(*Open({kChecked}, options)).ok());
  EXPECT_THAT(PrepareStatus(*Open({kMispacked}, options)),
              IsError(StatusCode::kInternal, "differs from the reference"));
}

TEST_F(DeviceTest, RunsALayerWithoutAKernelOnTheReference) {
  testing::RandomCase test = CopyCase(40, 3);
  test.spec.nodes.push_back({"", {"output"}, "floats", DequantizeSpec{}});
  test.spec.nodes.push_back({"",
                             {"floats", "floats"},
                             "squares",
                             ElementwiseSpec{.op = Operator::kMultiply}});
  // As an output it stays INT8, which the rig's copying kernel needs.
  test.spec.outputs = {"output", "squares"};
  Variant only_convolutions = kGood;
  only_convolutions.lower = [](const Layer& layer, const DeviceTraits& device) {
    return ConvShapeOf(layer) != nullptr ? kGood.lower(layer, device) : nullptr;
  };
  EXPECT_TRUE(Matches(*Open({only_convolutions}), test));
}

TEST_F(DeviceTest, TimesEachKernelWithoutWaitingForIt) {
  const auto device = Open({kGood});
  const Prepared prepared(*device, 100);
  std::vector<KernelTime> times;
  Image image = prepared.images().front();
  image.times = &times;
  const int waits = Calls("clFinish");
  ASSERT_TRUE(prepared.model->Execute(prepared.run->plan, {&image, 1}).ok());
  EXPECT_EQ(Calls("clFinish"), waits + 1);
  ASSERT_EQ(times.size(), 1);
  EXPECT_GT(times[0].time.count(), 0);
}

TEST_F(DeviceTest, TheTesterSeesAWritePastAnOutput) {
  const auto device = Open({kOverrunning}, {.poison_buffers = true});
  EXPECT_THAT(Matches(*device, CopyCase(5)).message(),
              HasSubstr("past the end"));
}

TEST_F(DeviceTest, BuildsAndChecksOnceForEveryModelSizeAndThread) {
  // Old POCL would abort under a GPU's concurrent launches.
  PoseAsCpu();
  const auto device = Open({kWrong, kChecked});
  {
    std::vector<std::jthread> threads(6);
    for (int i = 0; i < 6; ++i) {
      threads[i] = std::jthread([&, i] {
        for (int batch = 1; batch <= 10; ++batch)
          EXPECT_TRUE(Matches(*device, CopyCase(100 + i, batch), nullptr,
                              /*may_fall_back=*/true));
      });
    }
  }
  EXPECT_EQ(Calls("clBuildProgram"), 2);
  EXPECT_EQ(Calls("clEnqueueNDRangeKernel"), 2 + 60);
}

TEST_F(DeviceTest, OnACpuOneQueueRunsKernelsAtATime) {
  PoseAsCpu();
  const auto device = Open({kTiled});
  {
    std::vector<std::jthread> threads;
    for (const int width : {100, 200, 300}) {
      threads.emplace_back([&, width] {
        for (int batch = 1; batch <= 3; ++batch)
          EXPECT_TRUE(Matches(*device, CopyCase(width, batch)));
      });
    }
  }
  EXPECT_EQ(PeakLaunchingQueues(), 1);
}

TEST_F(DeviceTest, ARepeatedBatchAllocatesAndUploadsNoMore) {
  const auto device = Open({kGood});
  const Prepared prepared(*device, 100, 3);
  ASSERT_TRUE(prepared.Execute().ok());
  const int buffers = Calls("clCreateBuffer");
  const int writes = Calls("clEnqueueWriteBuffer");
  ASSERT_TRUE(prepared.Execute().ok());
  EXPECT_EQ(Calls("clCreateBuffer"), buffers);
  EXPECT_EQ(Calls("clEnqueueWriteBuffer"), writes + 1);
  EXPECT_EQ(Calls("clReleaseEvent"), 0);
}

TEST_F(DeviceTest, MovesTensorsThatAreLargerThanItsStagingMemory) {
  const auto device = Open({kGood});
  // The reference would take seconds over these.
  const Prepared small(*device, 1);
  const testing::RandomCase test = CopyCase(5'000'003, 7);
  const auto inputs = BindInputs(*small.run->model, test.inputs).value();
  const Plan plan = Plan::Create(*small.run->model, inputs, {}).value();
  std::vector<uint8_t> output(inputs[0].data.size());
  const std::span<uint8_t> outputs[] = {output};
  const RequestImages request(*small.run->model, plan, inputs, outputs,
                              nullptr);
  ASSERT_TRUE(small.model->Execute(plan, request.images()).ok());
  EXPECT_TRUE(output == *test.storage[0]);
}

TEST_F(DeviceTest, SplitsBatchesToStayWithinItsMemory) {
  constexpr int64_t kLimit = 100'000;
  const auto device = Open({kGood}, {.memory_bytes = kLimit});
  {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) {
      threads[i] = std::jthread([&, i] {
        for (const int width : {1000, 35'000, 7000})
          EXPECT_TRUE(Matches(*device, CopyCase(width + i, 9)));
      });
    }
  }
  // Each queue has a byte to probe the device with.
  EXPECT_LE(PeakBufferBytes(), kLimit + 3 * Calls("clCreateContext"));
  EXPECT_THAT(Prepared(*device, 60'000).Execute().status(),
              IsError(StatusCode::kResourceExhausted, "opencl_memory_bytes"));
}

TEST_F(DeviceTest, WeightsCountWhileTheirModelLives) {
  const auto device = Open({kGood}, {.memory_bytes = 100});
  EXPECT_THAT(PrepareStatus(*device, {.model_bytes = 0}),
              IsError(StatusCode::kResourceExhausted, "max_model_bytes"));
  {
    const Prepared first(*device, 1);
    EXPECT_THAT(PrepareStatus(*device),
                IsError(StatusCode::kResourceExhausted, "the weights"));
  }
  EXPECT_TRUE(PrepareStatus(*device).ok());
}

TEST_F(DeviceTest, SkipsCancelledImagesOnly) {
  const auto device = Open({kGood});
  const Prepared cancelled(*device, 30, 2);
  const Prepared wanted(*device, 30, 1);
  cancelled.run->cancelled = true;
  ASSERT_TRUE(cancelled.Execute().ok());
  EXPECT_EQ(Calls("clEnqueueNDRangeKernel"), 0);
  const Image mixed[] = {cancelled.images()[0], wanted.images()[0],
                         cancelled.images()[1]};
  ASSERT_TRUE(wanted.model->Execute(wanted.run->plan, mixed).ok());
  EXPECT_TRUE(wanted.run->Check().ok());
}

TEST_F(DeviceTest, ReportsAndSurvivesAFailureOfEachCall) {
  // Long enough for a transfer to have events.
  const testing::RandomCase test = CopyCase(4 << 20);
  const auto run = CaseRun::Create(test).value();
  const auto attempt = [&](Device& device) {
    const auto model = device.Prepare(run->model, {});
    return model.ok()
               ? (*model)->Execute(run->plan, run->images->images()).status()
               : model.status();
  };
  for (const std::string function :
       {"clBuildProgram", "clCreateBuffer", "clCreateKernel",
        "clCreateProgramWithSource", "clEnqueueFillBuffer",
        "clEnqueueMapBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer",
        "clEnqueueWriteBuffer", "clFinish", "clFlush", "clSetKernelArg",
        "clWaitForEvents"}) {
    const auto device = Open({kChecked});
    Fail(function, CL_OUT_OF_HOST_MEMORY);
    EXPECT_THAT(attempt(*device),
                IsError(StatusCode::kResourceExhausted,
                        function + " returned CL_OUT_OF_HOST_MEMORY"));
    std::ranges::fill(run->outputs[0], 0);
    EXPECT_TRUE(attempt(*device).ok()) << function;
    EXPECT_TRUE(run->Check().ok()) << function;
  }
}

TEST_F(DeviceTest, KeepsProgramsAndSelfChecksOnDisk) {
  const OpenClOptions options = {.cache_dir = Folder()};
  EXPECT_EQ(KernelOf(*Open({kChecked}, options)), "good");
  EXPECT_EQ(KernelOf(*Open({kChecked}, options)), "good");
  EXPECT_EQ(Calls("clCreateProgramWithSource"), 1);
  EXPECT_EQ(Calls("clEnqueueNDRangeKernel"), 1 + 2);

  Fail("clCreateProgramWithBinary", CL_INVALID_BINARY);
  EXPECT_EQ(KernelOf(*Open({kChecked}, options)), "good");
  EXPECT_EQ(Calls("clCreateProgramWithSource"), 2);

  for (const auto& file :
       std::filesystem::directory_iterator(options.cache_dir)) {
    std::fstream(file.path()).seekp(10) << "corrupt";
  }
  EXPECT_EQ(KernelOf(*Open({kChecked}, options)), "good");
  EXPECT_EQ(Calls("clCreateProgramWithSource"), 3);
  EXPECT_EQ(Calls("clEnqueueNDRangeKernel"), 2 + 4);
}

TEST_F(DeviceTest, TimesEveryRepeat) {
  const auto device = Open({kGood});
  const Prepared prepared(*device, 100);
  EXPECT_GT(
      prepared.model->TimeOnDevice(prepared.run->plan, prepared.images(), 300)
          .value(),
      0);
  EXPECT_GT(Calls("clEnqueueNDRangeKernel"), 300);
  EXPECT_EQ(Calls("clEnqueueReadBuffer"), 0);
}

TEST_F(DeviceTest, RunsAndChecksAJoinedPairAsOneKernel) {
  const auto joined = [](Operator op) {
    testing::RandomCase test = CopyCase(40, 3);
    const std::vector<uint8_t>& bytes = *test.storage[0];
    const auto& other = test.storage.emplace_back(
        std::make_unique<std::vector<uint8_t>>(bytes.rbegin(), bytes.rend()));
    test.inputs.push_back({test.inputs[0].info, *other});
    test.spec.inputs.push_back(test.spec.inputs[0]);
    test.spec.inputs.back().name = "other";
    test.spec.nodes.push_back(
        {"", {"other", "output"}, "result", ElementwiseSpec{.op = op}});
    test.spec.outputs = {"result"};
    return test;
  };
  // kGood takes the second node, and would spoil the result if it ran.
  std::string kernel;
  EXPECT_TRUE(
      Matches(*Open({kJoining, kGood}), joined(Operator::kSubtract), &kernel));
  EXPECT_EQ(kernel, "joined");

  const testing::RandomCase sum = joined(Operator::kAdd);
  EXPECT_THAT(Open({kJoining, kGood}, {.variant = "joining"})
                  ->Prepare(CaseRun::Create(sum).value()->model, {})
                  .status(),
              IsError(StatusCode::kInternal, "differs from the reference"));
}

TEST_F(DeviceTest, TheTunerPicksOnlyAmongCorrectTiles) {
  const auto device = Open({kTiled});
  const Prepared prepared(*device, 100);
  const Plan& plan = prepared.run->plan;
  EXPECT_EQ(prepared.Execute().value(), "slow");
  const auto timings = prepared.model->Tune(plan, prepared.images()).value()[0];
  ASSERT_EQ(timings.size(), 4);
  EXPECT_THAT(timings[1].seconds.status(),
              IsError(StatusCode::kInternal, "byte 99 of 100"));
  EXPECT_THAT(timings[2].seconds.status(),
              IsError(StatusCode::kInternal, "abacus"));
  const bool first_wins =
      timings[0].seconds.value() <= timings[3].seconds.value();
  EXPECT_EQ(prepared.Execute().value(), timings[first_wins ? 0 : 3].kernel);
  EXPECT_TRUE(prepared.run->Check().ok());
  EXPECT_THAT(prepared.model->KernelNames(plan, 64), ElementsAre("slow"));
}

TEST_F(DeviceTest, TunesWhileItServesAndRemembersTheWinner) {
  const OpenClOptions options = {.cache_dir = Folder(), .tune = true};
  const auto serve_until_tuned = [&] {
    const auto device = Open({kTiled}, options);
    const Prepared prepared(*device, 100);
    EXPECT_EQ(prepared.Execute().value(), "slow");
    for (int i = 0; i < 2000 && prepared.Execute().value() == "slow"; ++i) {
      EXPECT_TRUE(prepared.run->Check().ok());
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    EXPECT_EQ(prepared.Execute().value(), "good");
  };
  serve_until_tuned();
  const int timed = Calls("clGetEventProfilingInfo");
  serve_until_tuned();
  EXPECT_EQ(Calls("clGetEventProfilingInfo"), timed);
}

TEST(RetargetTest, ChangesTheTargetAndRemovesTheMarks) {
  EXPECT_EQ(
      RetargetToSm90a("//\n.target sm_90, texmode_independent\n\t//sm_90a "
                      "wgmma.a;\n//sm_90a wgmma.b;")
          .value(),
      "//\n.target sm_90a, texmode_independent\n\twgmma.a;\nwgmma.b;");
  EXPECT_FALSE(RetargetToSm90a("//\n.target sm_80\n").ok());
}

}  // namespace
}  // namespace qconv::opencl
