#include "engine/ops/conv/wide_sums.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <random>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/ops/conv/conv.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Rounding kRoundings[] = {Rounding::kOnnxRuntime,  Rounding::kGemmlowp,
                                   Rounding::kTfliteSingle, Rounding::kMnn,
                                   Rounding::kMegEngine,    Rounding::kFloat64};

class WideSumsTest : public SpecTest {
 protected:
  // One output channel, whose `depth` weights are all 127.
  ConvSpec Filter(int depth, int32_t bias, DataType output) {
    ConvSpec conv = Conv(1, 1, depth, 127);
    std::vector<uint8_t> bytes(sizeof(bias));
    std::memcpy(bytes.data(), &bias, sizeof(bias));
    conv.bias =
        Tensor(Info({1}, Layout::kUnspecified, DataType::kInt32), bytes);
    conv.output.data_type = output;
    return conv;
  }

  // A pixel for each of `values`, which fills all its channels.
  TensorView Pixels(int depth, const std::vector<int8_t>& values) {
    std::vector<uint8_t> bytes;
    for (const int8_t value : values) bytes.insert(bytes.end(), depth, value);
    return Tensor(Info({1, 1, std::ssize(values), depth}), bytes);
  }

  static bool IsOneConvolution(const ConvSpec& conv, const TensorView& input) {
    const Model model =
        Model::Create(SingleLayerModel(input.info, conv), {}).value();
    return model.operations.size() == 1 && model.warnings.empty();
  }
};

TEST_F(WideSumsTest, AnInt32OutputSaturatesUnlessAskedToWrap) {
  ConvSpec conv = Filter(1, INT32_MAX - 127, DataType::kInt32);
  const TensorView input = Pixels(1, {-1, 1, 2});
  EXPECT_THAT(ValuesOf<int32_t>(RunLayer(conv, input)),
              ElementsAre(INT32_MAX - 254, INT32_MAX, INT32_MAX));
  conv.wrap_sums = true;
  EXPECT_THAT(ValuesOf<int32_t>(RunLayer(conv, input)),
              ElementsAre(INT32_MAX - 254, INT32_MAX, INT32_MIN + 126));
}

TEST_F(WideSumsTest, ADeadFilterKeepsItsValueOnOneKernel) {
  for (const Rounding rounding : kRoundings) {
    ConvSpec conv = Filter(27, INT32_MAX - 5, DataType::kInt8);
    conv.output.quantization.scales = {0x1p31F / 100};
    conv.rounding = rounding;
    const TensorView input = Pixels(27, {-128, 0, 127});
    EXPECT_THAT(ValuesOf<int8_t>(RunLayer(conv, input)),
                ElementsAre(100, 100, 100));
    EXPECT_TRUE(IsOneConvolution(conv, input));
  }
}

TEST_F(WideSumsTest, ADotProductMayLeaveInt32) {
  constexpr int kDepth = 400'000;
  const TensorView input = Pixels(kDepth, {-128, 1, 127});
  EXPECT_THAT(
      ValuesOf<float>(RunLayer(Filter(kDepth, 0, DataType::kFloat32), input)),
      ElementsAre(-128.0 * 127 * kDepth, 127.0 * kDepth,
                  static_cast<float>(127.0 * 127 * kDepth)));
  for (const Rounding rounding : kRoundings) {
    ConvSpec conv = Filter(kDepth, 0, DataType::kInt8);
    conv.output.quantization.scales = {127.F * kDepth};
    conv.rounding = rounding;
    EXPECT_THAT(ValuesOf<int8_t>(RunLayer(conv, input)),
                ElementsAre(-128, 1, 127));
  }
}

TEST_F(WideSumsTest, AWideBiasKeepsItsValue) {
  for (const Rounding rounding : kRoundings) {
    for (const double size : {1e3, 1e10, 1e18, 1e30}) {
      ConvSpec conv = Conv(2, 1, 1);
      conv.wide_bias = {size * 42, size * -7};
      conv.output.quantization.scales = {static_cast<float>(size)};
      conv.rounding = rounding;
      EXPECT_THAT(ValuesOf<int8_t>(RunLayer(conv, Pixels(1, {100}))),
                  ElementsAre(42, -7))
          << size << ", rounding " << static_cast<int>(rounding);
    }
  }
}

TEST_F(WideSumsTest, RefusesAWrongWideBias) {
  const TensorView input = Pixels(1, {0});
  ConvSpec conv = Conv(2, 1, 1);
  conv.wide_bias = {1};
  EXPECT_THAT(RunLayer(conv, input).status(), IsInvalid("each of the 2"));
  for (const double value : {0.5, double{NAN}, double{INFINITY}}) {
    conv.wide_bias = {1, value};
    EXPECT_THAT(RunLayer(conv, input).status(), IsInvalid("conv.wide_bias[1]"));
  }
  conv.wide_bias = {1, 2};
  conv.wrap_sums = true;
  EXPECT_THAT(RunLayer(conv, input).status(), IsInvalid("conv.wrap_sums"));
}

// Sweeps the dot product across the end of int32, and across the steps of the
// output, whose place is drawn.
TEST_F(WideSumsTest, IsWithinAStepAndUnchangedWhereNothingOverflows) {
  std::mt19937 rng(1);
  std::vector<int8_t> values;
  for (int value = -128; value <= 127; ++value) values.push_back(value);
  int narrowed = 0;
  constexpr int kCases = 300;
  for (int i = 0; i < kCases; ++i) {
    const int depth = 1 << rng() % 12;
    const int32_t bias = static_cast<int32_t>(INT32_MAX - rng() % 10'000) *
                         (i % 2 == 0 ? 1 : -1);
    ConvSpec conv = Filter(depth, bias, DataType::kInt8);
    // Just beside a tie, so that even a shallow filter takes a step.
    const float scale = 0x1p31F / (static_cast<float>(rng() % 120) + 0.5F +
                                   static_cast<float>(rng() % 100) * 1e-6F);
    conv.output.quantization.scales = {scale};
    conv.rounding = kRoundings[rng() % std::size(kRoundings)];
    const TensorView input = Pixels(depth, values);
    const std::vector kept = ValuesOf<int8_t>(RunLayer(conv, input));
    narrowed += IsOneConvolution(conv, input) ? 1 : 0;
    conv.wrap_sums = true;
    const std::vector wrapped = ValuesOf<int8_t>(RunLayer(conv, input));
    for (size_t p = 0; p < values.size(); ++p) {
      const int64_t sum = bias + int64_t{127} * depth * values[p];
      ASSERT_NEAR(kept[p], static_cast<double>(sum) / scale, 0.51) << i;
      if (std::in_range<int32_t>(sum)) {
        ASSERT_EQ(kept[p], wrapped[p]) << i;
      }
    }
  }
  EXPECT_GT(narrowed, kCases * 3 / 4);
  EXPECT_LT(narrowed, kCases);
}

}  // namespace
}  // namespace qconv::testing
