#include "engine/testing/opencl/nvidia_cases.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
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

// Gives the model's output to a table of either type, whose own output takes
// that name.
RandomCase WithTable(std::mt19937& rng, RandomCase test) {
  auto& entries =
      *test.storage.emplace_back(std::make_unique<std::vector<uint8_t>>(256));
  for (uint8_t& entry : entries) entry = static_cast<uint8_t>(rng());
  const OutputSpec output = {
      .data_type = Draw(rng, 0, 1) == 0 ? DataType::kInt8 : DataType::kUint8,
      .quantization = {{0.1F}, {Draw(rng, 0, 100)}, std::nullopt}};
  std::string& last = test.spec.nodes.back().output;
  const std::string name = std::exchange(last, last + " before its table");
  test.spec.nodes.push_back(
      {.inputs = {last}, .output = name, .layer = TableSpec{entries, output}});
  return test;
}

// With a layer of two tensors after it, by any runtime's arithmetic.
RandomCase PairedCase(std::mt19937& rng, bool table_first) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {3, 24, 64, 128});
  draw.group_outputs = Pick(rng, {8, 24, 64, 96, 192, 256});
  draw.stride = 1;
  while (true) {
    RandomCase test = Int8Case(rng, draw);
    if (table_first) test = WithTable(rng, std::move(test));
    test = testing::WithRandomFollower(rng, std::move(test));
    if (test.spec.nodes.back().inputs.size() == 2) return test;
  }
}

RandomCase SumCase(std::mt19937& rng) {
  while (true) {
    RandomCase test = PairedCase(rng, /*table_first=*/false);
    if (std::get<ElementwiseSpec>(test.spec.nodes.back().layer).op !=
        Operator::kMultiply)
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

RandomCase Int8Case(std::mt19937& rng, ConvDraw draw) {
  draw.rounding =
      Draw(rng, 0, 1) == 0 ? Rounding::kOnnxRuntime : Rounding::kGemmlowp;
  while (true) {
    RandomCase test = testing::RandomInt8Conv(rng, draw);
    const auto& bias = std::get<ConvSpec>(test.spec.nodes[0].layer).bias;
    if (!bias.has_value() || bias->info.shape.size() == 1) return test;
  }
}

RandomCase JoinedCase(std::mt19937& rng) {
  return WithTable(rng, Draw(rng, 0, 2) == 0
                            ? DenseCase(rng)
                            : PairedCase(rng, Draw(rng, 0, 1) == 0));
}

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
      {"int8_wgmma_joined", "int8_wgmma", SumCase, 8, "+add"},
      {"int8_wgmma_tables", "int8_wgmma", JoinedCase, 6, "+table"},
      {"int8_mma_joined", "int8_mma", SumCase, 2, "+add"},
      {"int8_mma", "int8_mma", DenseCase, 6},
      {"binary_mma", "binary_mma", BinaryCase, 6},
      {"depthwise", "int8_depthwise_dp4a", DepthwiseCase, 4},
      {"depthwise_table", "int8_depthwise_dp4a",
       [](std::mt19937& rng) { return WithTable(rng, DepthwiseCase(rng)); }, 2,
       "+table"}};
  std::vector<Trial> trials;
  for (const Family& family : families) {
    for (int tile = 0; tile < family.tiles; ++tile)
      trials.emplace_back(family, tile);
  }
  return trials;
}

}  // namespace qconv::opencl
