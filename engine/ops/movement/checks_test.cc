// Refusals, copies that cost nothing, and values that the runtimes gave:
// ONNX Runtime 1.32 and LiteRT 2.4.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/reshape.h"
#include "engine/ops/movement/resize.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/operators.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Layout kNone = Layout::kUnspecified;
constexpr Layout kNhwc = Layout::kNhwc;
constexpr Layout kNchw = Layout::kNchw;
constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

ModelSpec OneNode(LayerSpec layer, const std::vector<TensorInfo>& inputs) {
  ModelSpec spec = {{}, {{"", {}, "y", std::move(layer)}}, {"y"}};
  for (const TensorInfo& input : inputs) {
    spec.inputs.push_back(Named(absl::StrCat("x", spec.inputs.size()), input));
    spec.nodes[0].inputs.push_back(spec.inputs.back().name);
  }
  return spec;
}

absl::Status Check(LayerSpec layer, const std::vector<TensorInfo>& inputs = {
                                        Info({1, 4, 6, 3})}) {
  return Model::Create(OneNode(std::move(layer), inputs), {}).status();
}

class MovementTest : public SpecTest {
 protected:
  // 0, 1, 2 and so on.
  TensorView Counting(const TensorInfo& info) {
    std::vector<uint8_t> bytes(ByteSize(info));
    std::iota(bytes.begin(), bytes.end(), 0);
    return Tensor(info, std::move(bytes));
  }

  // The columns that `spec` takes of a row of `width`.
  std::vector<uint8_t> Columns(int width, const ResizeSpec& spec) {
    return RunLayer(spec, Counting(Info({1, 1, width, 1}))).value().data;
  }

  // Of a model that joins the node's output with itself.
  static size_t Operations(LayerSpec layer, const TensorInfo& input) {
    ModelSpec spec = OneNode(std::move(layer), {input});
    spec.nodes.push_back({"", {"y", "y"}, "z", ConcatenateSpec{-1}});
    spec.outputs = {"z"};
    return Model::Create(spec, {}).value().operations.size();
  }
};

TEST_F(MovementTest, ResizeTakesWhatOnnxRuntimeTakes) {
  constexpr auto kHalf = Coordinates::kHalfPixel;
  EXPECT_THAT(Columns(4, {{1, 6}, {}, kHalf, Nearest::kTiesDown}),
              ElementsAre(0, 0, 1, 2, 2, 3));
  EXPECT_THAT(Columns(4, {{1, 6}, {}, kHalf, Nearest::kTiesUp}),
              ElementsAre(0, 1, 1, 2, 3, 3));
  EXPECT_THAT(Columns(5, {{1, 3}, {}, kHalf}), ElementsAre(0, 2, 3));
  EXPECT_THAT(
      Columns(3, {{1, 6}, {}, Coordinates::kAlignCorners, Nearest::kCeil}),
      ElementsAre(0, 1, 1, 2, 2, 2));
  EXPECT_THAT(Columns(2, {.scales = {1, 2.7F}}), ElementsAre(0, 0, 0, 1, 1));
  EXPECT_THAT(Columns(3, {.scales = {1, 1.2F}}), ElementsAre(0, 1, 2));
}

TEST_F(MovementTest, ResizeFollowsEachRuntimeWhereTheyDiffer) {
  const auto compare = [&](int width, ResizeSpec spec, int column) {
    const int own = Columns(width, spec)[column];
    spec.arithmetic = Arithmetic::kLiteRt;
    return std::pair<int, int>(own, Columns(width, spec)[column]);
  };
  constexpr Nearest kUp = Nearest::kTiesUp;
  EXPECT_EQ(compare(14, {{1, 2}}, 1), std::pair(6, 7));
  EXPECT_EQ(compare(30, {{1, 9}, {}, Coordinates::kHalfPixel, kUp}, 7),
            std::pair(24, 25));
  EXPECT_EQ(compare(32, {{1, 15}, {}, Coordinates::kAlignCorners, kUp}, 7),
            std::pair(16, 15));
  EXPECT_EQ(
      compare(26, {.sizes = {1, 22}, .arithmetic = Arithmetic::kXnnpack}, 11),
      std::pair(13, 12));
}

TEST_F(MovementTest, ConcatenateRequantizesAsEachRuntimeDoes) {
  TensorView input = Counting(Info({1, 10}, kNone, DataType::kUint8));
  input.info.quantization = {{0.1F}, {7}, {}};
  ConcatenateSpec spec = {.axis = 1};
  spec.output.quantization = {{0.2F}, {100}, {}};
  EXPECT_THAT(RunLayer(spec, input).value().data,
              ElementsAre(96, 97, 98, 98, 98, 99, 100, 100, 100, 101));
  spec.arithmetic = Arithmetic::kLiteRt;
  EXPECT_THAT(RunLayer(spec, input).value().data,
              ElementsAre(96, 97, 97, 98, 98, 99, 99, 100, 101, 101));
  spec.output = {};
  spec.output.min = 2;
  spec.output.max = 5;
  EXPECT_THAT(RunLayer(spec, input).value().data,
              ElementsAre(2, 2, 2, 3, 4, 5, 5, 5, 5, 5));
}

TEST_F(MovementTest, NodesThatKeepTheOrderCostNothing) {
  // The other operation changes the layout.
  EXPECT_EQ(Operations(TransposeSpec{{0, 2, 3, 1}, kNhwc},
                       Info({-1, 3, -1, -1}, kNchw)),
            2);
  EXPECT_EQ(
      Operations(TransposeSpec{{0, 3, 1, 2}, kNchw}, Info({-1, -1, -1, 3})), 2);
  EXPECT_EQ(Operations(ReshapeSpec{{8}}, Info({-1, 1, 1, 8})), 1);
  EXPECT_EQ(Operations(ReshapeSpec{{8}}, Info({-1, 8, 1, 1}, kNchw)), 1);
  EXPECT_EQ(Operations(SliceSpec{{0}, {8}}, Info({-1, 8}, kNone)), 1);
  EXPECT_EQ(Operations(PadSpec{{0, 0}, {0, 0}}, Info({-1, 8}, kNone)), 1);
}

TEST_F(MovementTest, OpenSizesAreCheckedWithTheRequest) {
  const TensorView image = Filled(Info({1, 2, 4, 3}));
  EXPECT_THAT(RunLayer(ReshapeSpec{{12}}, image).status(),
              IsInvalid("is 24; expected 12, the product of reshape.shape"));
  EXPECT_THAT(RunLayer(ResizeSpec{.scales = {0.4F, 1}}, image).status(),
              IsInvalid("resize.scales is 0.4"));
  EXPECT_THAT(RunLayer(ResizeSpec{.scales = {3e38F, 1}}, image).status(),
              IsPastLimit("height or width"));
  EXPECT_THAT(RunLayer(TransposeSpec{{0, 2, 1, 3}, kNhwc}, image).status(),
              IsInvalid("a fixed height and width"));
  EXPECT_THAT(RunLayer(SliceSpec{{0, 0, 0}, {1, 1, 1}}, image).status(),
              IsInvalid("a fixed height and width"));

  const TensorInfo open = Info({-1, -1, -1, 3});
  const Model model =
      Model::Create(OneNode(ConcatenateSpec{3}, {open, open}), {}).value();
  EXPECT_THAT(RunReference(model, {Filled(Named("x0", Info({1, 2, 4, 3}))),
                                   Filled(Named("x1", Info({1, 4, 2, 3})))})
                  .status(),
              IsInvalid("the height of inputs[1] is 4; expected 2"));
}

TEST_F(MovementTest, RefusesBitsAndQuantizationByChannel) {
  TensorInfo by_channel = Info({1, 1, 1, 2});
  by_channel.quantization.scales = {1, 2};
  for (const LayerSpec& layer :
       std::vector<LayerSpec>{ConcatenateSpec{1}, PadSpec{}, ReshapeSpec{},
                              TransposeSpec{}, SliceSpec{}, ResizeSpec{}}) {
    EXPECT_THAT(Check(layer, {Info({1, 1, 1, 2}, kNhwc, DataType::kBit)}),
                IsInvalid(".data_type is BIT"));
    EXPECT_THAT(Check(layer, {by_channel}), IsInvalid(".quantization.scales"));
  }
}

TEST_F(MovementTest, RefusesWrongConcatenations) {
  const TensorInfo rows = Info({1, 4, 3}, kNone);
  for (const int axis : {0, 3, -3, -4}) {
    EXPECT_THAT(Check(ConcatenateSpec{axis}, {rows}),
                IsInvalid("concatenate.axis"));
  }
  const ConcatenateSpec spec = {1};
  EXPECT_THAT(Check(spec, {rows, Info({1, 4, 2}, kNone)}),
              IsInvalid("inputs[1].shape"));
  EXPECT_THAT(Check(spec, {rows, Info({1, 4}, kNone)}),
              IsInvalid("inputs[1].shape"));
  EXPECT_THAT(Check(spec, {rows, Info({1, 4, 3}, kNone, DataType::kUint8)}),
              IsInvalid("inputs[1].data_type"));
  EXPECT_THAT(Check(spec, {Info({1, 2, 2, 2}), Info({1, 2, 2, 2}, kNchw)}),
              IsInvalid("inputs[1].layout"));
  EXPECT_THAT(Check(spec, std::vector(81, rows)),
              IsPastLimit("the number of inputs"));
  ConcatenateSpec changed = spec;
  changed.output.data_type = DataType::kUint8;
  EXPECT_THAT(Check(changed), IsInvalid("concatenate.output.data_type"));
}

TEST_F(MovementTest, RefusesWrongPads) {
  const std::vector<int64_t> none(4);
  EXPECT_THAT(Check(PadSpec{{}, none}), IsInvalid("pad.before"));
  EXPECT_THAT(Check(PadSpec{{1, 0, 0, 0}, none}), IsInvalid("pad.before"));
  EXPECT_THAT(Check(PadSpec{none, {0, -1, 0, 0}}), IsInvalid("pad.after"));
  EXPECT_THAT(Check(PadSpec{none, {0, kHuge, 0, 0}}), IsPastLimit("pad.after"));
  for (const float value :
       {128.F, 0.5F, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_THAT(Check(PadSpec{none, none, value}), IsInvalid("pad.value"));
  }
  const std::vector<int64_t> wide = {0, 1 << 28, 1 << 28, 1 << 28, 1 << 28};
  EXPECT_THAT(Check(PadSpec{wide, wide}, {Info({1, 1, 1, 1, 1}, kNone)}),
              IsPastLimit("elements"));
}

TEST_F(MovementTest, RefusesWrongShapesAndPermutations) {
  EXPECT_THAT(Check(ReshapeSpec{{71}}), IsInvalid("reshape.shape"));
  EXPECT_THAT(Check(ReshapeSpec{{-1, -72}}), IsInvalid("reshape.shape"));
  EXPECT_THAT(Check(ReshapeSpec{{kHuge, 2}}), IsPastLimit("reshape.shape"));
  EXPECT_THAT(Check(ReshapeSpec{{2, 4, 9}}), IsInvalid("reshape.layout"));
  EXPECT_THAT(Check(ReshapeSpec{{72}, kNhwc}), IsInvalid("reshape.layout"));
  for (const auto& permutation : std::vector<std::vector<int32_t>>{
           {}, {0, 1, 2}, {1, 0, 2, 3}, {0, 1, 1, 3}, {0, 1, 2, 4}}) {
    EXPECT_THAT(Check(TransposeSpec{permutation, kNhwc}),
                IsInvalid("transpose.permutation"));
  }
}

TEST_F(MovementTest, RefusesWrongSlicesAndResizes) {
  const std::vector<int64_t> ones = {1, 1, 1};
  EXPECT_THAT(Check(SliceSpec{{0}, ones}), IsInvalid("slice.starts"));
  EXPECT_THAT(Check(SliceSpec{{4, 0, 0}, ones}), IsInvalid("slice.starts[0]"));
  EXPECT_THAT(Check(SliceSpec{ones, {1, 6, 1}}),
              IsInvalid("slice.sizes[1] is 6; expected 1 to 5"));
  EXPECT_THAT(Check(SliceSpec{ones, {3, 1, 1}, {-1, 1, 1}}),
              IsInvalid("slice.sizes[0] is 3; expected 1 to 2"));
  EXPECT_THAT(Check(SliceSpec{ones, ones, {1, 1, 0}}),
              IsInvalid("slice.steps[2]"));
  EXPECT_TRUE(Check(SliceSpec{ones, ones, {kHuge, -kHuge - 1, 1}}).ok());

  EXPECT_THAT(Check(ResizeSpec{}), IsInvalid("resize.sizes"));
  EXPECT_THAT(Check(ResizeSpec{{2, 2}, {2, 2}}), IsInvalid("resize.sizes"));
  EXPECT_THAT(Check(ResizeSpec{{}, {2, -2}}), IsInvalid("resize.scales"));
  EXPECT_THAT(Check(ResizeSpec{{kHuge, 1}}), IsPastLimit("height or width"));
  EXPECT_THAT(Check(ResizeSpec{.sizes = {2, 2},
                               .nearest = Nearest::kCeil,
                               .arithmetic = Arithmetic::kLiteRt}),
              IsInvalid("resize.nearest is CEIL; expected FLOOR"));
}

}  // namespace
}  // namespace qconv::testing
