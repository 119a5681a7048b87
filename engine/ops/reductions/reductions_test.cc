// Values worked by hand from docs/operators.md, and bad nodes.

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/fully_connected.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/reductions/mean.h"
#include "engine/ops/reductions/pooling.h"
#include "engine/ops/reductions/softmax.h"
#include "engine/ops/window.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::IsNan;

constexpr Arithmetic kOnnxRuntime = Arithmetic::kOnnxRuntime;
constexpr Arithmetic kLiteRt = Arithmetic::kLiteRt;
constexpr Arithmetic kTfliteMicro = Arithmetic::kTfliteMicro;
constexpr Arithmetic kXnnpack = Arithmetic::kXnnpack;

OutputSpec Quantized(float scale, int zero_point) {
  OutputSpec output;
  output.quantization = {{scale}, {zero_point}, {}};
  return output;
}

OutputSpec OfType(DataType type) {
  OutputSpec output;
  output.data_type = type;
  return output;
}

WindowSpec AlongRow(int stride, int pad_before = 0, int pad_after = 0) {
  return {{1, stride}, {1, 1}, {0, pad_before, 0, pad_after}};
}

class ReductionsTest : public SpecTest {
 protected:
  // An INT8 tensor, which is NHWC if it has four axes.
  TensorView Bytes(std::vector<int64_t> shape,
                   const std::vector<int8_t>& values, float scale = 1,
                   int zero_point = 0) {
    TensorInfo info = Info(std::move(shape));
    if (info.shape.size() != 4) info.layout = Layout::kUnspecified;
    info.quantization = {{scale}, {zero_point}, {}};
    return Tensor(info, {values.begin(), values.end()});
  }

  static std::vector<int8_t> Values(LayerSpec layer, const TensorView& input) {
    return ValuesOf<int8_t>(RunLayer(std::move(layer), input));
  }

  // A model for exactly this size of input.
  static absl::StatusOr<Model> Create(LayerSpec layer,
                                      const TensorInfo& input) {
    ModelSpec spec = SingleLayerModel(input, std::move(layer));
    spec.inputs[0].shape = input.shape;
    return Model::Create(spec, {});
  }

  static void ExpectRefused(LayerSpec layer, const char* text,
                            const TensorInfo& input = Info({1, 4, 4, 3})) {
    EXPECT_THAT(Create(std::move(layer), input).status(), IsInvalid(text));
  }
};

TEST_F(ReductionsTest, PaddingNeverWinsAMaxPool) {
  const TensorView row = Bytes({1, 1, 4, 1}, {-9, -7, -8, 50}, 0.5, -8);
  MaxPoolSpec pool = {.kernel = {1, 2}, .window = AlongRow(1, 1, 1)};
  EXPECT_THAT(Values(pool, row), ElementsAre(-9, -7, -7, 50, 50));
  pool.activation = Activation::kRelu6;
  EXPECT_THAT(Values(pool, row), ElementsAre(-8, -7, -7, 4, 4));
}

TEST_F(ReductionsTest, CeilModeKeepsAWindowThatStartsOnTheImage) {
  const TensorView row = Bytes({1, 1, 5, 1}, {1, 2, 3, 4, 5});
  MaxPoolSpec pool = {.kernel = {1, 2}, .window = AlongRow(2)};
  EXPECT_THAT(Values(pool, row), ElementsAre(2, 4));
  pool.ceil_mode = true;
  EXPECT_THAT(Values(pool, row), ElementsAre(2, 4, 5));
  // A fourth window would start in the padding.
  pool.window = AlongRow(2, 1, 1);
  EXPECT_THAT(Values(pool, row), ElementsAre(1, 3, 5));
}

TEST_F(ReductionsTest, AveragePoolsBreakTiesAsTheirRuntimes) {
  const TensorView row = Bytes({1, 1, 6, 1}, {2, 3, -2, -3, 3, 4}, 1, 1);
  AveragePoolSpec pool = {.kernel = {1, 2}, .window = AlongRow(2)};
  EXPECT_THAT(Values(pool, row), ElementsAre(2, -2, 4));
  for (const Arithmetic arithmetic : {kLiteRt, kTfliteMicro, kXnnpack}) {
    pool.arithmetic = arithmetic;
    EXPECT_THAT(Values(pool, row), ElementsAre(3, -3, 4));
  }
  // On a whole image, ONNX Runtime adds the zero point after it rounds.
  pool.arithmetic = kOnnxRuntime;
  EXPECT_THAT(Values(pool, Bytes({1, 1, 2, 1}, {2, 3}, 1, 1)), ElementsAre(3));
}

TEST_F(ReductionsTest, WhatAnAveragePoolCounts) {
  const std::vector<int64_t> shape = {1, 1, 3, 1};
  const TensorView floats = Floats(shape, Layout::kNhwc, {6, 12, 24});
  AveragePoolSpec pool = {
      .kernel = {1, 3}, .window = AlongRow(2, 1, 0), .ceil_mode = true};
  EXPECT_THAT(ValuesOf<float>(RunLayer(pool, floats)), ElementsAre(9, 18));
  pool.count_padding = true;
  EXPECT_THAT(ValuesOf<float>(RunLayer(pool, floats)), ElementsAre(6, 18));
  // ONNX Runtime's quantized pool counts the overhang too.
  EXPECT_THAT(Values(pool, Bytes(shape, {6, 12, 24})), ElementsAre(6, 12));
}

TEST_F(ReductionsTest, OnlyOnnxRuntimeRescalesAnAveragePool) {
  const TensorView row = Bytes({1, 1, 3, 1}, {10, 20, 40});
  AveragePoolSpec pool = {.kernel = {1, 2}, .output = Quantized(0.5, -3)};
  EXPECT_THAT(Values(pool, row), ElementsAre(27, 57));
  pool.arithmetic = kLiteRt;
  EXPECT_THAT(Values(pool, row), ElementsAre(15, 30));
  EXPECT_THAT(Create(pool, row.info).value().warnings,
              ElementsAre(HasSubstr("does not rescale")));
}

TEST_F(ReductionsTest, MeansBreakTiesAsTheirRuntimes) {
  // Less the zero point, the averages are 1.5, 2.5 and -1.5.
  const TensorView image = Bytes({1, 2, 1, 3}, {2, 3, 0, 3, 4, -1}, 1, 1);
  const auto mean = [&](Arithmetic arithmetic) {
    return Values(MeanSpec{.axes = {1, 2}, .arithmetic = arithmetic}, image);
  };
  EXPECT_THAT(mean(kOnnxRuntime), ElementsAre(3, 3, -1));
  EXPECT_THAT(mean(kXnnpack), ElementsAre(2, 4, 0));
  EXPECT_THAT(mean(kLiteRt), ElementsAre(3, 4, 0));
  EXPECT_THAT(mean(kTfliteMicro), ElementsAre(3, 4, 0));
}

TEST_F(ReductionsTest, AMeanTakesAxesInTheClientsOrder) {
  const TensorView image =
      Floats({1, 2, 2, 2}, Layout::kNchw, {0, 2, 4, 6, 10, 12, 14, 16});
  const Model model = Create(MeanSpec{.axes = {-1}}, image.info).value();
  const OwnedTensor rows = RunReference(model, {image}).value().front();
  EXPECT_THAT(ValuesOf<float>(rows), ElementsAre(1, 5, 11, 15));
  EXPECT_THAT(rows.info.shape, ElementsAre(1, 2, 2));
  const auto plane = RunLayer(MeanSpec{.axes = {1}, .keep_axes = true}, image);
  EXPECT_THAT(ValuesOf<float>(plane), ElementsAre(5, 7, 9, 11));
  EXPECT_THAT(plane.value().info.shape, ElementsAre(1, 1, 2, 2));
}

TEST_F(ReductionsTest, FullyConnectedMultipliesTheLastAxis) {
  const FullyConnectedSpec layer = {
      .weights = Bytes({3, 2}, {1, 0, 0, 1, 2, -1}),
      .output = Quantized(2, 10),
      .rounding = Rounding::kFloat64};
  const auto output = RunLayer(layer, Bytes({1, 2, 2}, {2, 6, -2, 1}, 1, 1));
  EXPECT_THAT(ValuesOf<int8_t>(output), ElementsAre(11, 13, 8, 8, 10, 7));
  EXPECT_THAT(output.value().info.shape, ElementsAre(1, 2, 3));
}

TEST_F(ReductionsTest, SoftmaxOfPowersOfTwo) {
  // The exponentials are 8, 4, 2, 1, 1 and almost 0.
  const TensorView logits =
      Bytes({1, 6}, {3, 2, 1, 0, 0, -128}, std::log(2.F) / 2);
  for (const Arithmetic arithmetic :
       {kOnnxRuntime, kLiteRt, kTfliteMicro, kXnnpack}) {
    const SoftmaxSpec softmax = {2, Quantized(1.F / 256, -128), arithmetic};
    EXPECT_THAT(Values(softmax, logits),
                ElementsAre(0, -64, -96, -112, -112, -128));
    EXPECT_THAT(Values(softmax, Bytes({1, 1}, {5})), ElementsAre(127));
  }
}

TEST_F(ReductionsTest, SoftmaxOfLargeFloats) {
  const TensorView logits =
      Floats({1, 3}, Layout::kUnspecified, {1000, 1001, -HUGE_VALF});
  EXPECT_THAT(ValuesOf<float>(RunLayer(SoftmaxSpec{std::log(3.F)}, logits)),
              ElementsAre(FloatNear(0.25, 1e-6), FloatNear(0.75, 1e-6), 0));
}

TEST_F(ReductionsTest, FloatSoftmaxIsAccurate) {
  std::vector<float> logits(5000);
  double sum = 0;
  for (int i = 0; float& logit : logits) {
    logit = static_cast<float>(i++) / -64;
    sum += std::exp(double{logit});
  }
  const auto values = ValuesOf<float>(
      RunLayer(SoftmaxSpec{}, Floats({1, 5000}, Layout::kUnspecified, logits)));
  for (int i = 0; const float value : values)
    ASSERT_NEAR(value * sum / std::exp(double{logits[i++]}), 1, 1e-6);
}

TEST_F(ReductionsTest, SoftmaxOfNanOrInfinityIsNan) {
  const TensorView logits =
      Floats({3, 2}, Layout::kUnspecified,
             {1, std::nanf(""), HUGE_VALF, 1, -HUGE_VALF, -HUGE_VALF});
  EXPECT_THAT(ValuesOf<float>(RunLayer(SoftmaxSpec{}, logits)), Each(IsNan()));
}

TEST_F(ReductionsTest, RefusesBadPools) {
  ExpectRefused(MaxPoolSpec{}, "max_pool.kernel");
  ExpectRefused(MaxPoolSpec{{2, 0}}, "max_pool.kernel is [2, 0]");
  ExpectRefused(MaxPoolSpec{{5, 1}}, "kernel's height is 5");
  ExpectRefused(MaxPoolSpec{{2, 2}, AlongRow(0)}, "max_pool.window.strides");
  ExpectRefused(
      MaxPoolSpec{.kernel = {2, 2}, .activation = Activation::kSigmoid},
      "max_pool.activation is SIGMOID");
  ExpectRefused(MaxPoolSpec{{2, 2}}, "4 dimensions",
                Info({1, 4}, Layout::kUnspecified));
  AveragePoolSpec average = {.kernel = {2, 2}, .output = Quantized(-1, 0)};
  ExpectRefused(average, "average_pool.output.quantization.scales");
  average.output = OfType(DataType::kUint8);
  ExpectRefused(average, "average_pool.output.data_type is UINT8");
  TensorInfo per_channel = Info({1, 4, 4, 2});
  per_channel.quantization = {{1, 2}, {0, 0}, 3};
  ExpectRefused(MaxPoolSpec{{2, 2}}, "input.quantization", per_channel);
}

TEST_F(ReductionsTest, RefusesBadMeans) {
  ExpectRefused(MeanSpec{}, "mean.axes is empty");
  for (const int axis : {0, 4, -4, std::numeric_limits<int>::min()})
    ExpectRefused(MeanSpec{{axis}}, "axis 0 is the batch");
  ExpectRefused(MeanSpec{{1}}, "mean.keep_axes", Info({1, 4, kAnySize, 3}));
  ExpectRefused(MeanSpec{{1}}, "input.data_type is BIT",
                Info({1, 4, 4, 3}, Layout::kNhwc, DataType::kBit));
}

TEST_F(ReductionsTest, RefusesAnAverageWhoseSumCouldWrap) {
  EXPECT_THAT(Create(MeanSpec{{1, 2}}, Info({1, 4096, 2049, 1})).status(),
              IsPastLimit("mean.axes"));
  EXPECT_THAT(
      Create(AveragePoolSpec{{4096, 2049}}, Info({1, 4096, 2049, 1})).status(),
      IsPastLimit("average_pool.kernel"));
}

TEST_F(ReductionsTest, RefusesBadFullyConnectedLayers) {
  FullyConnectedSpec layer;
  ExpectRefused(layer, "fully_connected.weights is unset");
  layer.weights = Bytes({1, 2}, {1, 2});
  ExpectRefused(layer, "fully_connected.weights.shape is [1, 2]");
  layer.weights = Bytes({1, 3}, {1, 2});
  ExpectRefused(layer, "fully_connected.weights.data has 2 bytes");
  layer.weights = Bytes({1, 3}, {1, 2, 3});
  ExpectRefused(layer, "input.layout is NCHW",
                Info({1, 3, 3, 3}, Layout::kNchw));
  layer.output = Quantized(1, 200);
  ExpectRefused(layer, "fully_connected.output.quantization.zero_points");
  layer.bias = Filled(Info({2}, Layout::kUnspecified, DataType::kInt32));
  ExpectRefused(layer, "fully_connected.bias.shape is [2]");
}

TEST_F(ReductionsTest, RefusesBadSoftmaxes) {
  const OutputSpec output = Quantized(1.F / 256, -128);
  ExpectRefused(SoftmaxSpec{}, "softmax.output.quantization.scales");
  for (const float beta : {0.F, -1.F, std::nanf(""), HUGE_VALF})
    ExpectRefused(SoftmaxSpec{beta, output}, "softmax.beta");
  ExpectRefused(SoftmaxSpec{1, Quantized(0.5, -128), kLiteRt}, "1/256");
  ExpectRefused(SoftmaxSpec{1, Quantized(1.F / 256, 0), kLiteRt},
                "softmax.output.quantization.zero_points");
  ExpectRefused(SoftmaxSpec{1, OfType(DataType::kFloat32)},
                "softmax.output.data_type is FLOAT32");
  ExpectRefused(SoftmaxSpec{1, output}, "an axis after the batch",
                Info({3}, Layout::kUnspecified));
}

}  // namespace
}  // namespace qconv::testing
