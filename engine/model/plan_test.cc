#include "engine/model/plan.h"

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/graph/spec.h"
#include "engine/model/arena.h"
#include "engine/model/inputs.h"
#include "engine/model/lifetimes.h"
#include "engine/model/model.h"
#include "engine/ops/conv/conv.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

class PlanTest : public SpecTest {
 protected:
  // A plan reads no data, so the input may be of any size.
  absl::StatusOr<Plan> PlanFor(const ModelSpec& spec, const TensorInfo& input) {
    QCONV_ASSIGN_OR_RETURN(model_, Model::Create(spec, limits_));
    const TensorView view = {input, {}};
    return Plan::Create(model_, {&view, 1}, limits_);
  }
  absl::StatusOr<Plan> PlanFor(const ConvSpec& conv, const TensorInfo& input) {
    return PlanFor(SingleLayerModel(input, conv), input);
  }

  Model model_;
  Limits limits_;
};

TEST_F(PlanTest, SamePaddingPutsTheOddPadOnItsSide) {
  ConvSpec conv = Conv(1, 2, 1);
  conv.window = {{1, 2}, {1, 3}, {}, AutoPad::kSameUpper};
  const Geometry upper = PlanFor(conv, Info({1, 4, 5, 1}))->geometries[0];
  EXPECT_EQ(upper.output, (ImageShape{4, 3, 1}));
  EXPECT_EQ(std::pair(upper.pad_top, upper.pad_left), std::pair(0, 1));
  conv.window.auto_pad = AutoPad::kSameLower;
  const Geometry lower = PlanFor(conv, Info({1, 4, 5, 1}))->geometries[0];
  EXPECT_EQ(std::pair(lower.pad_top, lower.pad_left), std::pair(1, 2));
}

TEST_F(PlanTest, CountsPaddedTapsAndLanes) {
  ConvSpec conv = Conv(34, 3, 5);
  conv.groups = 2;
  conv.window.pads = {1, 1, 1, 1};
  EXPECT_EQ(PlanFor(conv, Info({1, 1, 1, 10}))->multiply_adds, 9 * 2 * 32 * 8);
  conv = Conv(17, 3, 1);
  conv.groups = 17;
  EXPECT_EQ(PlanFor(conv, Info({1, 3, 4, 17}))->multiply_adds, 2 * 9 * 32);
}

TEST_F(PlanTest, RefusesASmallRequestForVastWork) {
  ConvSpec conv = Conv(1, 300, 1);
  conv.window.pads = {5000, 5000, 5000, 5000};
  EXPECT_THAT(PlanFor(conv, Info({1, 1, 1, 1})).status(),
              IsPastLimit("max_multiply_adds"));
  EXPECT_THAT(PlanFor(conv, Info({1, kMaxImageSide, 1, 1})).status(),
              IsPastLimit("padded"));
  EXPECT_THAT(PlanFor(Conv(kMaxChannels, 1, 1),
                      Info({1, kMaxImageSide, kMaxImageSide, 1}))
                  .status(),
              IsPastLimit("max_output_bytes"));
}

TEST_F(PlanTest, LimitsApplyToTheWholeBatch) {
  const Plan plan = PlanFor(Conv(2, 1, 1), Info({1, 2, 2, 1})).value();
  limits_.output_bytes = 24;
  EXPECT_THAT(plan.Outputs(model_, 3, limits_)->front().shape,
              ElementsAre(3, 2, 2, 2));
  EXPECT_THAT(plan.Outputs(model_, 4, limits_).status(),
              IsPastLimit("is 32; the limit (max_output_bytes) is 24"));
  limits_.multiply_adds = 2 * plan.multiply_adds;
  EXPECT_THAT(plan.Outputs(model_, 3, limits_).status(),
              IsPastLimit("max_multiply_adds"));
}

TEST_F(PlanTest, AFullBiasFixesTheOutputsSize) {
  ConvSpec conv = Conv(1, 1, 1);
  conv.bias = Filled(Info({2, 1, 3, 4}, Layout::kNchw, DataType::kInt32));
  EXPECT_THAT(PlanFor(conv, Info({2, 4, 3, 1})).status(),
              IsInvalid("conv.bias.shape: height x width is 3 x 4"));
  const Plan plan = PlanFor(conv, Info({2, 3, 4, 1})).value();
  EXPECT_EQ(plan.Outputs(model_, 2, limits_).status(), absl::OkStatus());
  EXPECT_THAT(plan.Outputs(model_, 1, limits_).status(),
              IsInvalid("conv.bias.shape: the batch is 2"));
}

TEST_F(PlanTest, AChainNeedsTwoBuffers) {
  ModelSpec spec = {{Named("0", Info({-1, -1, -1, 1}))}, {}, {"9"}};
  for (int i = 0; i < 9; ++i) {
    spec.nodes.push_back(
        Node(absl::StrCat(i), absl::StrCat(i + 1), Conv(1, 1, 1)));
  }
  limits_.intermediate_bytes = 256;
  EXPECT_EQ(PlanFor(spec, Info({1, 10, 10, 1})).status(), absl::OkStatus());
  EXPECT_THAT(PlanFor(spec, Info({1, 10, 13, 1})).status(),
              IsPastLimit("max_intermediate_bytes"));
}

TEST_F(PlanTest, NoValueIsOverwrittenBeforeItsLastRead) {
  std::mt19937 rng(1);
  for (int trial = 0; trial < 50; ++trial) {
    const TensorInfo input = Info({1, 3, 3, 3}, Layout::kNchw);
    ModelSpec spec = {{Named("0", input)}, {}, {}};
    std::vector<int> channels = {3};
    for (int i = 1; i <= 30; ++i) {
      const size_t source = rng() % channels.size();
      channels.push_back(1 + static_cast<int>(rng() % 40));
      spec.nodes.push_back(Node(absl::StrCat(source), absl::StrCat(i),
                                Conv(channels[i], 1, channels[source])));
      if (i % 2 == 0) spec.outputs.push_back(absl::StrCat(i));
    }
    const Plan plan = PlanFor(spec, input).value();

    const ArenaLayout layout =
        ArenaLayout::Create(model_, plan.image_bytes, SeparateSteps(model_));
    // Runs the model with each value's bytes set to its number.
    std::vector<int> arena(layout.size_bytes, -1);
    const auto bytes = [&](int value) {
      const auto [storage, index, position, stride] = layout.placements[value];
      const int64_t size = plan.image_bytes[value];
      if (storage != Placement::Storage::kArena) return std::span<int>();
      EXPECT_EQ(position % 64, 0);
      EXPECT_LE(position + size, layout.size_bytes);
      return std::span(arena).subspan(position, size);
    };
    for (const Operation& operation : model_.operations) {
      for (int& byte : bytes(operation.output)) byte = operation.output;
      for (const int byte : bytes(operation.inputs[0])) {
        ASSERT_EQ(byte, operation.inputs[0]) << "trial " << trial;
      }
    }
  }
}

class BindInputsTest : public SpecTest {
 protected:
  absl::StatusOr<std::vector<TensorView>> Bind() {
    TensorInfo y = Named("y", Info({-1, 2, -1, 1}));
    y.quantization = {{0.5}, {3}, {}};
    const ModelSpec spec = {{Named("x", Info({-1, 1, 1, 1})), y},
                            {Node("y", "z", Conv(1, 1, 1))},
                            {"z"}};
    std::vector<TensorView> inputs;
    inputs.reserve(given_.size());
    for (const TensorInfo& info : given_) inputs.push_back(Filled(info));
    return BindInputs(Model::Create(spec, {}).value(), inputs);
  }

  std::vector<TensorInfo> given_ = {Info({2, 1, 1, 1}), Info({2, 2, 7, 1})};
};

TEST_F(BindInputsTest, MatchesByPositionOrByName) {
  EXPECT_EQ(Bind().value()[1].info.shape[2], 7);
  given_ = {Named("y", given_[1]), Named("x", given_[0])};
  EXPECT_EQ(Bind().value()[1].info.shape[2], 7);
  for (const char* name : {"y", "", "z"}) {
    given_[1].name = name;
    EXPECT_THAT(Bind().status(), IsInvalid("inputs[1].name"));
  }
  given_.pop_back();
  EXPECT_THAT(Bind().status(), IsInvalid("number of inputs is 1"));
}

TEST_F(BindInputsTest, RefusesWhatTheModelDoesNotDeclare) {
  TensorInfo& y = given_[1];
  y.quantization = {{0.5}, {3}, {}};
  EXPECT_EQ(Bind().status(), absl::OkStatus());
  y.quantization.zero_points = {};
  EXPECT_THAT(Bind().status(), IsInvalid("zero_points[0] is 0"));
  y.quantization.scales = {0.50000006F};
  EXPECT_THAT(Bind().status(), IsInvalid("scales[0] is 0.50000006"));
  y.shape = {1, 2, 7, 1};
  EXPECT_THAT(Bind().status(), IsInvalid("the batch of the other inputs, 2"));
  y.shape = {2, 3, 7, 1};
  EXPECT_THAT(Bind().status(),
              IsInvalid("expected the model's [-1, 2, -1, 1]"));
  y.layout = Layout::kNchw;
  EXPECT_THAT(Bind().status(), IsInvalid("inputs[1].layout is NCHW"));
  y.data_type = DataType::kUint8;
  EXPECT_THAT(Bind().status(), IsInvalid("inputs[1].data_type is UINT8"));
}

}  // namespace
}  // namespace qconv::testing
