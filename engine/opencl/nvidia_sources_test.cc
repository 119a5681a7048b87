// Checks without a GPU that the kernels compile for NVIDIA, with Clang, and
// that their launches stay within a Hopper card's limits.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <optional>
#include <random>
#include <regex>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "engine/graph/dataflow.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/opencl/execution/task.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_float_math.h"
#include "engine/testing/cases/random_indexing.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_movement.h"
#include "engine/testing/cases/random_products.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/opencl/nvidia_cases.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/nvidia/chain/chain_table.h"
#include "kernels/opencl/nvidia/variants.h"
#include "kernels/opencl/portable/variants.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

// What CUDA's programming guide gives for every compute capability from 7.5.
constexpr size_t kMaxWorkItems = 1024;
constexpr size_t kMaxWorkGroups[] = {INT32_MAX, 65535, 65535};
constexpr int64_t kMaxArgumentBytes = 4096;
// Static local memory, in a program for sm_90a and in any other.
constexpr int64_t kMaxHopperLocalBytes = 227 << 10;
constexpr int64_t kMaxLocalBytes = 48 << 10;

const DeviceTraits kHopper = {.is_gpu = true,
                              .compute_units = 132,
                              .max_work_group_size = kMaxWorkItems,
                              .keeps_denormals = true,
                              .divides_exactly = true,
                              .extensions = {"cl_khr_fp64"},
                              .nvidia_compute_capability = 90};

// Returns the PTX, or the compiler's messages as an error.
absl::StatusOr<std::string> Compile(const ProgramSource& source) {
  const std::string stem = ::testing::TempDir() + "/program";
  std::ofstream(stem + ".cl") << source.text;
  // NOLINTBEGIN(concurrency-mt-unsafe, bugprone-command-processor): one thread,
  // and our own paths.
  const char* const clang = std::getenv("QCONV_CLANG");
  const int status = std::system(
      absl::StrCat("'", clang == nullptr ? "clang" : clang,
                   "' --no-default-config -target nvptx64-nvidia-nvcl "
                   "-march=sm_90 -nogpulib -cl-std=CL1.2 -O1 -w -S "
                   "-D__OPENCL_VERSION__=120 '",
                   stem, ".cl' -o '", stem, ".out' 2>'", stem, ".log'")
          .c_str());
  // NOLINTEND(concurrency-mt-unsafe, bugprone-command-processor)
  std::stringstream text;
  text << std::ifstream(stem + (status == 0 ? ".out" : ".log")).rdbuf();
  if (status != 0) return absl::InternalError(text.str());
  return text.str();
}

int64_t LocalBytes(const std::string& ptx) {
  const std::regex array(R"(\.shared .*\.b8 \S+\[(\d+)\];)");
  int64_t bytes = 0;
  for (const std::string_view line : absl::StrSplit(ptx, '\n')) {
    std::cmatch match;
    if (absl::StrContains(line, ".shared .align") &&
        std::regex_search(line.data(), line.data() + line.size(), match,
                          array)) {
      bytes += std::stoll(match[1]);
    }
  }
  return bytes;
}

int64_t ParameterCount(const std::string& ptx) {
  const size_t first = ptx.find(".entry run(");
  const std::string_view list =
      std::string_view(ptx).substr(first, ptx.find(')', first) - first);
  return std::ranges::count(list, ',') + 1;
}

// Compiles one tile for the first task of `test`, and checks how it is
// launched.
void ExpectRunnable(const Variant& variant, const testing::RandomCase& test,
                    int tile, std::optional<int> first = std::nullopt) {
  SCOPED_TRACE(test.description);
  const Model model = Model::Create(test.spec, {}).value();
  const Plan plan = Plan::Create(model, test.inputs, {}).value();
  OperationRun run = {.first = first.value_or(
                          variant.makes_blocks ? 0 : plan.busiest_operation)};
  const std::unique_ptr<Lowering> lowering =
      variant.lower(model.operations[run.first].layer, kHopper);
  ASSERT_NE(lowering, nullptr);
  const Dataflow flow = model.Flow();
  const int last = static_cast<int>(model.operations.size()) - 1;
  run.count += lowering->Claim(
      Task(model, {run.first, last - run.first + 1}, flow).Followers());
  const Task task(model, run, flow);
  tile %= lowering->tile_count();
  SCOPED_TRACE(lowering->KernelName(tile));
  const ProgramSource source = lowering->Source(tile);
  const absl::StatusOr<std::string> ptx = Compile(source);
  ASSERT_EQ(ptx.status(), absl::OkStatus());
  EXPECT_LE(LocalBytes(*ptx),
            source.needs_sm90a ? kMaxHopperLocalBytes : kMaxLocalBytes);

  for (const int64_t batch : {1, 5, 128}) {
    const Launch launch =
        lowering->LaunchOfRun(tile, task.GeometriesIn(plan), batch);
    EXPECT_LE(launch.local[0] * launch.local[1] * launch.local[2],
              kMaxWorkItems);
    for (size_t axis = 0; axis < launch.global.size(); ++axis) {
      ASSERT_GT(launch.local[axis], 0);
      EXPECT_GT(launch.global[axis], 0);
      EXPECT_EQ(launch.global[axis] % launch.local[axis], 0);
      EXPECT_LE(launch.global[axis] / launch.local[axis], kMaxWorkGroups[axis]);
    }
    const int64_t buffers = std::ssize(task.values()) +
                            std::ssize(lowering->Constants()) +
                            (lowering->takes_image_indices() ? 1 : 0);
    EXPECT_EQ(ParameterCount(*ptx), buffers + std::ssize(launch.scalars));
    EXPECT_LE(8 * buffers + 4 * std::ssize(launch.scalars), kMaxArgumentBytes);
  }
}

const Variant& Named(std::span<const Variant> variants, std::string_view name) {
  return *std::ranges::find(variants, name, &Variant::name);
}

class NvidiaSourcesTest : public ::testing::TestWithParam<Trial> {};

TEST_P(NvidiaSourcesTest, CompileAndFitTheCard) {
  const auto& [family, tile] = GetParam();
  std::mt19937 rng(GTEST_FLAG_GET(random_seed) * family.tiles + tile);
  ExpectRunnable(Named(NvidiaVariants(), family.variant), family.draw(rng),
                 tile);
}

INSTANTIATE_TEST_SUITE_P(Variants, NvidiaSourcesTest,
                         ::testing::ValuesIn(AllTrials()), TrialName);

TEST(ChainSourceTest, CompilesAndFitsAnyCard) {
  const absl::StatusOr<std::string> ptx = Compile(nvidia::ChainSource({}));
  ASSERT_EQ(ptx.status(), absl::OkStatus());
  EXPECT_GT(LocalBytes(*ptx), 0);
  EXPECT_LE(LocalBytes(*ptx), kMaxLocalBytes);
  EXPECT_EQ(ParameterCount(*ptx), nvidia::kMaxTensors + 5);
}

TEST(PortableSourcesTest, CompileForNvidiaAndFitTheCard) {
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  const testing::ConvDraw dense = {
      .groups = 1, .group_inputs = 8, .layout = Layout::kNhwc};
  ExpectRunnable(Named(PortableVariants(), "dp4a"),
                 testing::RandomInt8Conv(rng, dense), 0);
  const Variant& portable = Named(PortableVariants(), "portable");
  for (const auto draw :
       {testing::RandomInt8Conv, testing::RandomFloatConv,
        testing::RandomBinaryConv, testing::RandomQuantize,
        testing::RandomDequantize, testing::RandomElementwise,
        testing::RandomLookup, testing::RandomUnary, testing::RandomBatchNorm,
        testing::RandomMaxPool, testing::RandomAveragePool, testing::RandomMean,
        testing::RandomSoftmax}) {
    ExpectRunnable(portable, draw(rng, {.layout = Layout::kNhwc}), 0);
  }
  for (const auto draw : testing::kMovementGenerators)
    ExpectRunnable(portable, draw(rng, {}), 0);
}

TEST(PortableSourcesTest, SoDoAllTheStepsOfANode) {
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  const auto check = [&](const auto& generators) {
    for (const auto draw : generators) {
      const testing::RandomCase test = draw(rng, {.layout = Layout::kNhwc});
      const Model model = Model::Create(test.spec, {}).value();
      for (int i = 0; i < std::ssize(model.operations); ++i)
        ExpectRunnable(Named(PortableVariants(), "portable"), test, 0, i);
    }
  };
  check(testing::kProductGenerators);
  check(testing::kIndexingGenerators);
  check(testing::kFloatMathGenerators);
}

}  // namespace
}  // namespace qconv::opencl
