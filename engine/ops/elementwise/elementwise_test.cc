// Values worked from docs/operators.md. The 8-bit ones are also what ONNX
// Runtime 1.32, LiteRT 2.4 and TFLite Micro give.

#include "engine/ops/elementwise/elementwise.h"

#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/ops/elementwise/activate.h"
#include "engine/ops/elementwise/requantize.h"
#include "engine/ops/elementwise/sign.h"
#include "engine/ops/elementwise/table.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;

using Bytes = std::vector<int8_t>;
using enum Operator;

constexpr Arithmetic kOrt = Arithmetic::kOnnxRuntime;
constexpr Arithmetic kLiteRt = Arithmetic::kLiteRt;
constexpr Arithmetic kMicro = Arithmetic::kTfliteMicro;
constexpr Arithmetic kXnnpack = Arithmetic::kXnnpack;
constexpr Layout kPlain = Layout::kUnspecified;

OutputSpec Quantized(float scale, int zero_point = 0) {
  OutputSpec output;
  output.quantization = {{scale}, {zero_point}, {}};
  return output;
}

class ElementwiseTest : public SpecTest {
 protected:
  TensorView Row(const Bytes& values, float scale, int zero_point = 0) {
    TensorInfo info = Info({1, std::ssize(values)}, kPlain);
    info.quantization = {{scale}, {zero_point}, {}};
    return Tensor(info, {values.begin(), values.end()});
  }

  static Bytes Combine(Arithmetic arithmetic, Operator op, const TensorView& a,
                       const TensorView& b, const OutputSpec& output,
                       Activation activation = Activation::kNone) {
    return ValuesOf<int8_t>(RunLayer(
        ElementwiseSpec{op, b, false, activation, output, arithmetic}, a));
  }

  // Ties of both signs and parities, then two values that saturate.
  const TensorView halves_ = Row({1, -1, 3, -3, 5, -5, 127, -128}, 0.5F);
};

TEST_F(ElementwiseTest, EveryRuntimeAgreesAwayFromTies) {
  const TensorView a = Row({1, -1, 3, -3, 5, -5, 127, -128}, 0.02F, -3);
  const TensorView b = Row({90, -7, 33, -101, 12, 64, -50, 77}, 0.03F, 5);
  for (const Arithmetic arithmetic : {kOrt, kLiteRt, kMicro, kXnnpack}) {
    EXPECT_EQ(Combine(arithmetic, kAdd, a, b, Quantized(0.05F, -10)),
              (Bytes{43, -16, 9, -74, -3, 25, 9, -17}));
    EXPECT_EQ(Combine(arithmetic, kSubtract, a, b, Quantized(0.05F, -10)),
              (Bytes{-59, -2, -24, 54, -11, -46, 75, -103}));
    EXPECT_EQ(Combine(arithmetic, kMultiply, a, b, Quantized(0.01F, -10)),
              (Bytes{10, -11, 0, -10, -7, -17, -128, -128}));
  }
}

TEST_F(ElementwiseTest, TiesOfASum) {
  const auto sum = [&](Arithmetic arithmetic) {
    return Combine(arithmetic, kAdd, halves_,
                   Row({0, 0, 0, 0, 0, 0, 127, -128}, 1), Quantized(1, 1));
  };
  EXPECT_EQ(sum(kOrt), (Bytes{2, 0, 2, 0, 4, -2, 127, -128}));
  EXPECT_EQ(sum(kLiteRt), (Bytes{2, 0, 3, -1, 4, -2, 127, -128}));
  EXPECT_EQ(sum(kXnnpack), (Bytes{2, 1, 3, 0, 4, -1, 127, -128}));
  EXPECT_EQ(sum(kMicro), sum(kLiteRt));
  EXPECT_EQ(sum(Arithmetic::kUnspecified), sum(kOrt));
}

TEST_F(ElementwiseTest, TiesOfADifference) {
  const auto difference = [&](Arithmetic arithmetic) {
    return Combine(arithmetic, kSubtract, halves_,
                   Row({0, 0, 0, 0, 0, 0, -128, 127}, 1), Quantized(1, 1));
  };
  EXPECT_EQ(difference(kOrt), (Bytes{1, 1, 3, -1, 3, -1, 127, -128}));
  EXPECT_EQ(difference(kLiteRt), (Bytes{2, 0, 3, -1, 4, -2, 127, -128}));
  EXPECT_EQ(difference(kXnnpack), (Bytes{2, 1, 3, 0, 4, -1, 127, -128}));
  EXPECT_EQ(difference(kMicro), difference(kLiteRt));
}

TEST_F(ElementwiseTest, TiesOfAProduct) {
  const auto product = [&](Arithmetic arithmetic) {
    return Combine(arithmetic, kMultiply, halves_,
                   Row({2, 2, 2, 2, 1, 1, 127, 127}, 0.5F), Quantized(1, 1));
  };
  EXPECT_EQ(product(kOrt), (Bytes{2, 0, 2, 0, 2, 0, 127, -128}));
  EXPECT_EQ(product(kLiteRt), (Bytes{2, 0, 3, -1, 3, 0, 127, -128}));
  EXPECT_EQ(product(kXnnpack), (Bytes{1, 1, 3, -1, 2, 0, 127, -128}));
  EXPECT_EQ(product(kMicro), product(kLiteRt));
}

// In float32 the factor would be exactly 2.5, and the product -2.
TEST_F(ElementwiseTest, TfliteFindsAProductsFactorInFloat64) {
  for (const Arithmetic arithmetic : {kLiteRt, kMicro}) {
    EXPECT_EQ(Combine(arithmetic, kMultiply, Row({-1}, 0.1F), Row({1}, 0.5F),
                      Quantized(0.02F)),
              Bytes{-3});
  }
}

TEST_F(ElementwiseTest, XnnpackLeavesFarScalesToLiteRt) {
  EXPECT_EQ(Combine(kXnnpack, kAdd, Row({1, -1, 3, -3}, 0.5F),
                    Row({0}, 0x1p-12F), Quantized(1)),
            (Bytes{1, -1, 2, -2}));
}

TEST_F(ElementwiseTest, SixIsHalfAStep) {
  const auto top = [&](Arithmetic arithmetic, int zero_point) {
    return Combine(arithmetic, kAdd, Row({127}, 4), Row({127}, 4),
                   Quantized(12, zero_point), Activation::kRelu6)[0];
  };
  EXPECT_EQ(top(kLiteRt, 0), 1);
  EXPECT_EQ(top(kXnnpack, 0), 0);
  EXPECT_EQ(top(kXnnpack, 1), 2);
  EXPECT_EQ(top(kOrt, 1), 1);
}

TEST_F(ElementwiseTest, TiesOfARequantization) {
  const TensorView quarters = Row({2, -2, 6, -6, 5, -5, 127, -128}, 0.25F);
  const auto requantized = [&](Arithmetic arithmetic) {
    return ValuesOf<int8_t>(
        RunLayer(RequantizeSpec{Quantized(1, 1), arithmetic}, quarters));
  };
  EXPECT_EQ(requantized(kOrt), (Bytes{1, 1, 3, -1, 2, 0, 33, -31}));
  EXPECT_EQ(requantized(kLiteRt), (Bytes{2, 0, 3, -1, 3, 0, 33, -31}));
  EXPECT_EQ(requantized(kXnnpack), (Bytes{2, 1, 3, 0, 2, 0, 33, -31}));
  EXPECT_EQ(requantized(kMicro), requantized(kLiteRt));

  RequantizeSpec to_unsigned = {Quantized(1, 129), kXnnpack};
  to_unsigned.output.data_type = DataType::kUint8;
  EXPECT_THAT(ValuesOf<uint8_t>(RunLayer(to_unsigned, quarters)),
              ElementsAre(130, 129, 131, 128, 131, 128, 161, 97));
}

TEST_F(ElementwiseTest, ATableStartsAtTheLowestInput) {
  std::vector<uint8_t> entries(256);
  std::iota(entries.begin(), entries.end(), 0);
  TableSpec table = {.entries = entries};
  table.output.data_type = DataType::kUint8;
  table.output.max = 200;
  EXPECT_THAT(ValuesOf<uint8_t>(RunLayer(table, Row({-128, -1, 0, 127}, 1))),
              ElementsAre(0, 127, 128, 200));
}

TEST_F(ElementwiseTest, FloatsAreBroadcastAsInNumpy) {
  const TensorView input = Floats({1, 2, 1, 2}, Layout::kNchw, {1, -2, -3, 4});
  const TensorView per_channel = Floats({2, 1, 1}, kPlain, {0.5F, 10});
  const TensorView per_column = Floats({2}, kPlain, {0.5F, 10});
  const auto run = [&](const ElementwiseSpec& layer) {
    return ValuesOf<float>(RunLayer(layer, input));
  };
  EXPECT_THAT(run({kAdd, per_channel}), ElementsAre(1.5, -1.5, 7, 14));
  EXPECT_THAT(run({kAdd, per_column}), ElementsAre(1.5, 8, -2.5, 14));
  EXPECT_THAT(run({kPrelu, per_channel}), ElementsAre(1, -1, -30, 4));
  EXPECT_THAT(run({kSubtract, per_channel, /*constant_first=*/true}),
              ElementsAre(-0.5, 2.5, 13, 6));
  EXPECT_THAT(run({kMultiply, per_channel, false, Activation::kRelu6}),
              ElementsAre(0.5, 0, 0, 6));
}

TEST_F(ElementwiseTest, ActivationsAndSigns) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const TensorView input = Floats({1, 4}, kPlain, {-1.5F, -0.F, 9, -nan});
  const auto run = [&](LayerSpec layer) {
    return ValuesOf<float>(RunLayer(std::move(layer), input));
  };
  EXPECT_THAT(run(ActivateSpec{Activation::kHardSwish, -1.F, 7.F}),
              ElementsAre(-0.375, 0, 7, IsNan()));
  EXPECT_FALSE(std::signbit(run(ActivateSpec{}).back()));
  EXPECT_THAT(run(SignSpec{DataType::kFloat32}), ElementsAre(-1, 0, 1, -1));
  EXPECT_THAT(run(SignSpec{DataType::kFloat32, /*zero_is_positive=*/true}),
              ElementsAre(-1, 1, 1, -1));
  EXPECT_THAT(ValuesOf<float>(RunLayer(SignSpec{DataType::kFloat32},
                                       Row({2, 3, 4}, 0.1F, 3))),
              ElementsAre(-1, 0, 1));
}

TEST_F(ElementwiseTest, ErrorsNameTheirField) {
  const TensorView floats = Floats({1, 2}, kPlain, {1, 2});
  const auto pair = [&](Operator op, const TensorView& constant,
                        const OutputSpec& output) {
    return RunLayer(
               ElementwiseSpec{
                   .op = op, .constant = constant, .output = output},
               halves_)
        .status();
  };
  EXPECT_THAT(pair(kUnspecified, halves_, Quantized(1)),
              IsInvalid("elementwise.op"));
  EXPECT_THAT(pair(kPrelu, halves_, Quantized(1)), IsInvalid("for PRELU"));
  EXPECT_THAT(pair(kAdd, floats, Quantized(1)),
              IsInvalid("elementwise.constant.data_type"));
  EXPECT_THAT(pair(kAdd, Row({1, 2}, 1), Quantized(1)),
              IsInvalid("elementwise.constant.shape"));
  EXPECT_THAT((std::vector{pair(kAdd, halves_, {}),
                           pair(kAdd, halves_, Quantized(0x1p-20F))}),
              Each(IsInvalid("elementwise.output.quantization.scales")));
  EXPECT_THAT(RunLayer(ElementwiseSpec{kAdd}, halves_).status(),
              IsInvalid("the number of inputs"));
  EXPECT_THAT(RunLayer(TableSpec{}, halves_).status(),
              IsInvalid("table.entries"));
  EXPECT_THAT(RunLayer(RequantizeSpec{}, floats).status(),
              IsInvalid("input.data_type"));
  EXPECT_THAT(RunLayer(ActivateSpec{.min = 2.F, .max = 1.F}, floats).status(),
              IsInvalid("activate.min"));
  EXPECT_THAT(RunLayer(SignSpec{DataType::kInt8}, floats).status(),
              IsInvalid("sign.data_type"));
}

}  // namespace
}  // namespace qconv::testing
