#include "engine/testing/opencl/nvidia_cases.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "engine/ops/conv/binary_conv.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/table.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/opencl/block_cases.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomCase;

// Several work groups along both axes, the last of each part full.
ConvDraw LargeImages(std::mt19937& rng) {
  return {.batch = Draw(rng, 1, 3),
          .height = Draw(rng, 9, 20),
          .width = Draw(rng, 9, 30),
          .groups = 1,
          .group_outputs = Pick(rng, {5, 21, 24, 32, 58, 64, 96, 100, 128, 129,
                                      144, 255, 256, 320}),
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

// An integer layer with a 32-bit output.
RandomCase WordsCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {3, 16, 24, 64, 160});
  draw.output_type =
      Draw(rng, 0, 1) == 0 ? DataType::kInt32 : DataType::kFloat32;
  while (true) {
    RandomCase test = Int8Case(rng, draw);
    if (std::get<ConvSpec>(test.spec.nodes[0].layer).activation !=
        Activation::kHardSwish)
      return test;
  }
}

// An 8-bit output needs numbers that are far from overflow.
RandomCase ModerateBinaryConv(std::mt19937& rng, const ConvDraw& draw) {
  RandomCase test = testing::RandomBinaryConv(rng, draw);
  auto& conv = std::get<BinaryConvSpec>(test.spec.nodes[0].layer);
  if (!Is8Bit(draw.output_type.value_or(DataType::kBit))) return test;
  for (std::vector<float>* const values : {&conv.scales, &conv.offsets}) {
    for (float& value : *values) value = std::clamp(value, -1e9F, 1e9F);
  }
  for (float& scale : conv.output.quantization.scales)
    scale = std::clamp(scale, 1e-9F, 1e9F);
  return test;
}

RandomCase BinaryCase(std::mt19937& rng) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {5, 32, 40, 64, 96, 128, 200, 512, 1024});
  if (*draw.group_inputs > 256) draw.height = draw.width = 9;
  draw.output_type =
      std::vector{DataType::kBit, DataType::kInt8, DataType::kUint8,
                  DataType::kInt32, DataType::kFloat32}[Draw(rng, 0, 4)];
  return ModerateBinaryConv(rng, draw);
}

// Only shallow layers stream.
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

// A binary layer and its shortcut.
RandomCase ShortcutCase(std::mt19937& rng, int outputs) {
  ConvDraw draw = LargeImages(rng);
  draw.group_inputs = Pick(rng, {40, 64, 128, 512});
  draw.group_outputs = outputs;
  draw.stride = 1;
  draw.output_type = Draw(rng, 0, 1) == 0 ? DataType::kInt8 : DataType::kUint8;
  while (true) {
    RandomCase test =
        testing::WithRandomFollower(rng, ModerateBinaryConv(rng, draw));
    if (test.spec.nodes.back().inputs.size() == 2) return test;
  }
}

RandomCase BinaryPairCase(std::mt19937& rng) {
  return WithTable(rng, ShortcutCase(rng, Pick(rng, {8, 24, 64, 128})));
}

// The sum is an output, and the next binary layer reads its signs.
RandomCase KeptSignsCase(std::mt19937& rng) {
  const int channels = Pick(rng, {32, 64, 128, 256});
  RandomCase test = WithTable(rng, ShortcutCase(rng, channels));
  // The lowest zero point would make every sign +1, which needs no kernel.
  std::get<TableSpec>(test.spec.nodes.back().layer)
      .output.quantization.zero_points = {Draw(rng, 1, 127)};
  RandomCase next =
      testing::RandomBinaryConv(rng, {.groups = 1,
                                      .group_inputs = channels,
                                      .group_outputs = 2,
                                      .kernel_height = 1,
                                      .kernel_width = 1,
                                      .stride = 1,
                                      .pad = 0,
                                      .input_type = DataType::kBit,
                                      .output_type = DataType::kInt32});
  test.spec.nodes.push_back({.inputs = {test.spec.nodes.back().output},
                             .output = "next",
                             .layer = next.spec.nodes.front().layer});
  test.spec.outputs.emplace_back("next");
  std::ranges::move(next.storage, std::back_inserter(test.storage));
  return test;
}

ConvDraw SmallPool(std::mt19937& rng) {
  return {
      .height = Draw(rng, 5, 30),
      .width = Draw(rng, 5, 30),
      .group_inputs = Pick(rng, {3, 16, 24, 64}),
      .kernel_height = Draw(rng, 1, 5),
      .kernel_width = Draw(rng, 2, 5),
      .dilation = 1,
      .input_type = Draw(rng, 0, 1) == 0 ? DataType::kInt8 : DataType::kUint8,
      .layout = Layout::kNhwc};
}

RandomCase MaxPoolCase(std::mt19937& rng) {
  return testing::RandomMaxPool(rng, SmallPool(rng));
}

RandomCase AveragePoolCase(std::mt19937& rng) {
  ConvDraw draw = SmallPool(rng);
  // ONNX Runtime rounds otherwise where the window is the whole image.
  if (Draw(rng, 0, 3) == 0) {
    draw.height = draw.kernel_height;
    draw.width = draw.kernel_width;
    draw.pad = 0;
  }
  return testing::RandomAveragePool(rng, draw);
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
      .group_inputs =
          binary ? Pick(rng, {32, 64}) : Pick(rng, {3, 16, 64, 144}),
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
      {"int8_wgmma", "int8_wgmma", DenseCase, 20},
      {"int8_wgmma_groups", "int8_wgmma", GroupedCase, 8},
      {"int8_wgmma_words", "int8_wgmma", WordsCase, 8},
      {"int8_mma_words", "int8_mma", WordsCase, 2},
      {"int8_mma_groups", "int8_mma", GroupedCase, 2},
      {"binary_wgmma", "binary_wgmma", BinaryCase, 10},
      {"binary_signs", "binary_wgmma", SignsCase, 4},
      {"int8_patch", "int8_wgmma", PatchCase, 8},
      {"int8_wgmma_joined", "int8_wgmma", SumCase, 8, "+add"},
      {"int8_wgmma_tables", "int8_wgmma", JoinedCase, 6, "+table"},
      {"int8_mma_joined", "int8_mma", SumCase, 2, "+add"},
      {"int8_mma", "int8_mma", DenseCase, 6},
      {"binary_mma", "binary_mma", BinaryCase, 6},
      {"binary_joined", "binary_wgmma", BinaryPairCase, 4, "+table"},
      {"binary_kept_signs", "binary_wgmma", KeptSignsCase, 6, "+signs"},
      {"binary_mma_kept_signs", "binary_mma", KeptSignsCase, 2, "+signs"},
      {"max_pool", "int8_max_pool", MaxPoolCase, 3},
      {"average_pool", "int8_average_pool", AveragePoolCase, 10},
      {"expand_depthwise", "int8_expand_depthwise", ExpansionCase, 8},
      {"bottleneck", "int8_bottleneck", BottleneckCase, 4},
      {"stem", "int8_stem", StemCase, 10},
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
