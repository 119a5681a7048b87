#include "engine/testing/opencl/nvidia_cases.h"

#include <variant>

#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/testing/cases/random_elementwise.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomCase;

int Draw(std::mt19937& rng, int low, int high) {
  return std::uniform_int_distribution(low, high)(rng);
}

int Pick(std::mt19937& rng, const std::vector<int>& values) {
  return values[Draw(rng, 0, static_cast<int>(values.size()) - 1)];
}

// Draws until the variant takes the layer, which a full bias prevents.
RandomCase Int8Case(std::mt19937& rng, ConvDraw draw) {
  draw.rounding =
      Draw(rng, 0, 1) == 0 ? Rounding::kOnnxRuntime : Rounding::kGemmlowp;
  while (true) {
    RandomCase test = testing::RandomInt8Conv(rng, draw);
    const auto& bias = std::get<ConvSpec>(test.spec.nodes[0].layer).bias;
    if (!bias.has_value() || bias->info.shape.size() == 1) return test;
  }
}

// Several work groups along both axes, the last of each part full.
ConvDraw LargeImages(std::mt19937& rng) {
  return {
      .batch = Draw(rng, 1, 3),
      .height = Draw(rng, 9, 20),
      .width = Draw(rng, 9, 30),
      .groups = 1,
      .group_outputs = Pick(rng, {5, 24, 32, 64, 96, 100, 128, 144, 256, 320}),
      .kernel_height = Draw(rng, 1, 3),
      .kernel_width = Draw(rng, 1, 3),
      .layout = Layout::kNhwc};
}

RandomCase DenseCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  // Every size of copy, and depths from one step to more than all the stages.
  draw.group_inputs = Pick(rng, {1, 3, 7, 19, 4, 12, 8, 24, 16, 64, 160, 272});
  if (*draw.group_inputs < 8) draw.kernel_width = Draw(rng, 1, 7);
  if (Draw(rng, 0, 4) == 0) {
    draw.kernel_height = draw.kernel_width = draw.stride = 1;
    draw.pad = 0;
  }
  return Int8Case(rng, draw);
}

RandomCase BinaryCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {5, 32, 40, 64, 96, 128, 200, 512, 1024});
  if (*draw.group_inputs > 256) draw.height = draw.width = 9;
  draw.output_type =
      std::vector{DataType::kBit, DataType::kBit, DataType::kInt32,
                  DataType::kFloat32}[Draw(rng, 0, 3)];
  return testing::RandomBinaryConv(rng, draw);
}

// Only bits in and out stream, and only shallow layers.
RandomCase SignsCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {5, 40, 64, 96, 128, 200, 256});
  draw.output_type = DataType::kBit;
  return testing::RandomBinaryConv(rng, draw);
}

// Stride 1, and images of one strip or several.
RandomCase PatchCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {32, 64, 96, 128, 256, 256, 512});
  draw.group_outputs = Pick(rng, {24, 64, 96, 128, 256});
  draw.kernel_height = Draw(rng, 2, 3);
  draw.kernel_width = Draw(rng, 2, 3);
  draw.stride = 1;
  draw.dilation = Draw(rng, 1, 2);
  draw.height = Draw(rng, 5, 8);
  draw.width = Draw(rng, 5, 20 + 3000 / *draw.group_inputs);
  if (Draw(rng, 0, 3) > 0) draw.pad = Draw(rng, 0, 1);
  return Int8Case(rng, draw);
}

// With a sum of two tensors after it, by any runtime's arithmetic.
RandomCase JoinedCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {3, 24, 64, 128});
  draw.group_outputs = Pick(rng, {8, 24, 64, 96, 192, 256});
  draw.stride = 1;
  while (true) {
    RandomCase test = testing::WithRandomFollower(rng, Int8Case(rng, draw));
    const auto* sum = std::get_if<ElementwiseSpec>(&test.spec.nodes[1].layer);
    if (sum != nullptr &&
        (sum->op == Operator::kAdd || sum->op == Operator::kSubtract))
      return test;
  }
}

RandomCase DepthwiseCase(std::mt19937& rng) {
  const int side = Pick(rng, {3, 7});
  return Int8Case(rng, {.height = Draw(rng, 14, 60),
                        .width = Draw(rng, 14, 60),
                        .groups = 4 * Draw(rng, 1, 40),
                        .group_inputs = 1,
                        .group_outputs = 1,
                        .kernel_height = Draw(rng, 1, side),
                        .kernel_width = Draw(rng, 1, side),
                        .stride = Draw(rng, 1, 3),
                        .dilation = Draw(rng, 1, 2),
                        .layout = Layout::kNhwc});
}

}  // namespace

RandomCase ManyTilesCase(std::mt19937& rng, bool binary) {
  const ConvDraw draw = {
      .batch = 2,
      .height = Draw(rng, 220, 260),
      .width = Draw(rng, 220, 260),
      .groups = 1,
      .group_inputs = binary ? Pick(rng, {32, 64}) : Pick(rng, {3, 16, 64}),
      .group_outputs = Draw(rng, 3, 8),
      .kernel_height = binary ? 2 : 1,
      .kernel_width = Draw(rng, 1, 2),
      .stride = 1,
      .output_type = binary ? DataType::kBit : DataType::kUint8,
      .layout = Layout::kNhwc};
  return binary ? testing::RandomBinaryConv(rng, draw) : Int8Case(rng, draw);
}

std::vector<Trial> AllTrials() {
  const std::vector<Family> families = {
      {"int8_wgmma", "int8_wgmma", DenseCase, 14},
      {"binary_wgmma", "binary_wgmma", BinaryCase, 10},
      {"binary_signs", "binary_wgmma", SignsCase, 4},
      {"int8_patch", "int8_wgmma", PatchCase, 8},
      {"int8_wgmma_joined", "int8_wgmma", JoinedCase, 8, "+add"},
      {"int8_mma_joined", "int8_mma", JoinedCase, 2, "+add"},
      {"int8_mma", "int8_mma", DenseCase, 6},
      {"binary_mma", "binary_mma", BinaryCase, 6},
      {"depthwise", "int8_depthwise_dp4a", DepthwiseCase, 4}};
  std::vector<Trial> trials;
  for (const Family& family : families) {
    for (int tile = 0; tile < family.tiles; ++tile)
      trials.emplace_back(family, tile);
  }
  return trials;
}

}  // namespace qconv::opencl
