// Property tests of the portable variants, on whichever device is opencl:0.
// QCONV_MAX_CASES shortens each test, for a simulator.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "engine/cpu/cpu_device.h"
#include "engine/opencl/device_factory.h"
#include "engine/opencl/runtime/api.h"
#include "engine/ops/conv/binary_conv.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/reductions/pooling.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/opencl/device_tester.h"
#include "gtest/gtest.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/portable/variants.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomBinaryConv;
using ::qconv::testing::RandomCase;
using ::qconv::testing::RandomDequantize;
using ::qconv::testing::RandomFloatConv;
using ::qconv::testing::RandomInt8Conv;
using ::qconv::testing::RandomQuantize;

using Generator = RandomCase (*)(std::mt19937&, const ConvDraw&);
using Names = std::set<std::string>;

int Pick(std::mt19937& rng, std::initializer_list<int> values) {
  return values.begin()[rng() % values.size()];
}

// Runs `count` cases and returns the names of their kernels.
Names Check(Device& device, int count,
            const std::function<RandomCase(std::mt19937&)>& draw) {
  if (const char* most = std::getenv("QCONV_MAX_CASES")) {
    CHECK(absl::SimpleAtoi(most, &count)) << "QCONV_MAX_CASES is no number";
  }
  Names kernels;
  for (int i = 0; i < count; ++i) {
    const int seed = GTEST_FLAG_GET(random_seed) * count + i;
    std::mt19937 rng(seed);
    std::string kernel;
    const auto result = Matches(device, draw(rng), &kernel);
    EXPECT_TRUE(result) << "seed " << seed;
    if (!result) break;
    kernels.insert(kernel);
  }
  return kernels;
}

// Shared, so that each of its programs is built once.
Device& Portable() {
  static Device* const kDevice =
      TestDevice({.variant = "portable", .tile = 0}).release();
  return *kDevice;
}

// Rows and octets that are whole or cut short, with or without a multiplier.
ConvDraw Depthwise(std::mt19937& rng) {
  return {.width = Pick(rng, {1, 3, 4, 5, 8, 17}),
          .groups = Pick(rng, {2, 7, 8, 9, 16, 40, 70}),
          .group_inputs = 1,
          .group_outputs = Pick(rng, {1, 1, 1, 2, 3, 9})};
}

// Pixels, channels and depths on both sides of the tiles' sizes. A tile is only
// used if the channels fill more than half of it.
ConvDraw TileEdges(std::mt19937& rng, std::initializer_list<int> outputs) {
  ConvDraw draw = {
      .batch = Pick(rng, {1, 1, 2}),
      .height = 1,
      .width = Pick(rng, {1, 31, 32, 33, 63, 64, 65, 127, 128, 129}),
      .groups = Pick(rng, {1, 1, 1, 2}),
      .group_inputs = Pick(rng, {2, 3, 4, 15, 16, 17, 63, 64, 65, 68}),
      .group_outputs = Pick(rng, outputs),
      .kernel_height = 1,
      .kernel_width = 1,
      .stride = 1,
      .pad = 0,
      .layout = Layout::kNhwc};
  if (rng() % 2 == 0) {
    draw.height = Pick(rng, {3, 8});
    draw.width = Pick(rng, {4, 8, 11});
    draw.kernel_height = draw.kernel_width = 3;
    draw.pad = draw.dilation = Pick(rng, {1, 2});
  }
  return draw;
}

RandomCase RandomBinaryGemm(std::mt19937& rng, const ConvDraw& edges) {
  ConvDraw draw = edges;
  if (*draw.group_outputs % 8 != 0) draw.groups = 1;
  // A word holds eight times as many signs as bytes.
  if (draw.kernel_width == 1) *draw.group_inputs *= 8;
  draw.input_type = DataType::kBit;
  return RandomBinaryConv(rng, draw);
}

struct Kind {
  std::string name;
  Generator generator;
};

class ConvTest : public ::testing::TestWithParam<Kind> {};

TEST_P(ConvTest, AnyLayer) {
  Check(Portable(), 400,
        [](std::mt19937& rng) { return GetParam().generator(rng, {}); });
}

TEST_P(ConvTest, Depthwise) {
  const Names kernels = Check(Portable(), 100, [](std::mt19937& rng) {
    return GetParam().generator(rng, Depthwise(rng));
  });
  EXPECT_EQ(kernels, Names{GetParam().name + "_direct"});
}

INSTANTIATE_TEST_SUITE_P(Kinds, ConvTest,
                         ::testing::Values(Kind{"int8", RandomInt8Conv},
                                           Kind{"float", RandomFloatConv},
                                           Kind{"binary", RandomBinaryConv}),
                         [](const auto& info) { return info.param.name; });

struct Gemm {
  std::string variant;
  Kind kind;
};

class GemmTest : public ::testing::TestWithParam<Gemm> {
 protected:
  void SetUp() override {
    if (std::ranges::count(Portable().info().kernels, GetParam().variant) == 0)
      GTEST_SKIP() << "The device does not run this variant.";
  }

  static void CheckTile(int tile, const std::string& shape,
                        std::initializer_list<int> outputs) {
    const auto& [variant, kind] = GetParam();
    const bool plain = variant == "portable";
    // The self-check would turn a wrong tile into a refusal.
    const std::unique_ptr<Device> own =
        TestDevice({.variant = variant, .tile = tile, .skip_self_check = true});
    const Names kernels =
        Check(plain && tile == 0 ? Portable() : *own, plain ? 40 : 200,
              [&](std::mt19937& rng) {
                return GetParam().kind.generator(rng, TileEdges(rng, outputs));
              });
    EXPECT_EQ(kernels, Names{absl::StrCat(kind.name, "_gemm_", shape,
                                          plain ? "" : "_" + variant)});
  }
};

TEST_P(GemmTest, NarrowTile) { CheckTile(0, "128x8", {1, 7, 8, 9, 16}); }
TEST_P(GemmTest, SmallTile) { CheckTile(0, "32x32", {17, 31, 32, 33, 40, 72}); }
TEST_P(GemmTest, MediumTile) { CheckTile(1, "64x64", {33, 63, 64, 65, 136}); }
TEST_P(GemmTest, LargeTile) { CheckTile(2, "128x64", {33, 63, 64, 65, 136}); }

INSTANTIATE_TEST_SUITE_P(
    Variants, GemmTest,
    ::testing::Values(Gemm{"portable", {"int8", RandomInt8Conv}},
                      Gemm{"portable", {"float", RandomFloatConv}},
                      Gemm{"portable", {"binary", RandomBinaryGemm}},
                      Gemm{"dp4a", {"int8", RandomInt8Conv}},
                      Gemm{"khr_dot", {"int8", RandomInt8Conv}},
                      Gemm{"arm_dot", {"int8", RandomInt8Conv}}),
    [](const auto& info) {
      return info.param.variant + "_" + info.param.kind.name;
    });

TEST(PortableTest, WideSums) {
  Check(Portable(), 300, [](std::mt19937& rng) {
    return RandomInt8Conv(rng, {.wide_sums = true});
  });
}

TEST(PortableTest, FloatConvolutionsEqualTheCpus) {
  if (!CpuSupports("avx2"))
    GTEST_SKIP() << "The CPU does not fuse its products.";
  const auto cpu = CreateCpuDevice({}).value();
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 200; ++i) {
    RandomCase test = RandomFloatConv(rng, {});
    std::get<ConvSpec>(test.spec.nodes[0].layer).activation = Activation::kNone;
    const auto run = CaseRun::Create(test).value();
    const auto execute = [&](Device& device) {
      return device.Prepare(run->model, {})
          .value()
          ->Execute(run->plan, run->images->images())
          .ok();
    };
    ASSERT_TRUE(execute(*cpu));
    run->expected[0].data = run->outputs[0];
    // Only the sign of a zero may differ.
    run->tolerance = 1e-100;
    ASSERT_TRUE(execute(Portable()));
    EXPECT_EQ(run->Check(), absl::OkStatus()) << test.description;
  }
}

TEST(PortableTest, Sigmoid) {
  Check(Portable(), 50, [](std::mt19937& rng) {
    return RandomInt8Conv(rng,
                          {.output_type = DataType::kFloat32, .sigmoid = true});
  });
}

TEST(PortableTest, QuantizeAndDequantize) {
  Check(Portable(), 600, [](std::mt19937& rng) {
    return (rng() % 2 == 0 ? RandomQuantize : RandomDequantize)(rng, {});
  });
}

TEST(PortableTest, RelayoutOfSeveralTiles) {
  Check(Portable(), 60, [](std::mt19937& rng) {
    const int channels = Pick(rng, {1, 2, 3, 3, 4, 5, 31, 32, 33, 70, 1100});
    return (rng() % 2 == 0 ? RandomQuantize : RandomDequantize)(
        rng, {.height = channels < 8 ? 33 : 1,
              .width = Pick(rng, {1, 2, 31, 32, 33}),
              .group_inputs = channels,
              .layout = rng() % 2 == 0 ? Layout::kNchw : Layout::kNc4hw4});
  });
}

TEST(PortableTest, PlanesOfBytes) {
  Check(Portable(), 60, [](std::mt19937& rng) {
    return (rng() % 2 == 0 ? RandomQuantize : RandomDequantize)(
        rng, {.height = Pick(rng, {1, 7, 16}),
              .width = Pick(rng, {2, 8, 37}),
              .group_inputs = Pick(rng, {2, 3, 21, 32}),
              .layout = Layout::kNchw});
  });
}

TEST(PortableTest, Chains) { Check(Portable(), 60, testing::RandomChain); }

// Multiplies by 2^exponent, short of zero and infinity.
void Rescale(std::vector<float>& values, int exponent) {
  using Float = std::numeric_limits<float>;
  for (float& value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    value = std::copysign(std::clamp(std::ldexp(std::abs(value), exponent),
                                     Float::denorm_min(), Float::max()),
                          value);
  }
}

template <typename Spec>
Spec& LayerOf(RandomCase& test) {
  return std::get<Spec>(test.spec.nodes[0].layer);
}

RandomCase ExtremeQuantize(std::mt19937& rng) {
  RandomCase test = RandomQuantize(rng, {.input_type = DataType::kFloat32});
  const int exponent = Pick(rng, {-140, -128, -122, -98, 104, 124, 130});
  auto& layer = LayerOf<QuantizeSpec>(test);
  Rescale(layer.output.quantization.scales, exponent);
  Rescale(layer.inverse_scales, -exponent);

  auto& data = test.inputs[0].data;
  std::vector<float> values(data.size() / sizeof(float));
  std::memcpy(values.data(), data.data(), data.size());
  Rescale(values, exponent);
  auto bytes = std::make_unique<std::vector<uint8_t>>(data.size());
  std::memcpy(bytes->data(), values.data(), data.size());
  data = *test.storage.emplace_back(std::move(bytes));
  return test;
}

RandomCase TinyDequantize(std::mt19937& rng) {
  RandomCase test = RandomDequantize(rng, {.output_type = DataType::kFloat32});
  Quantization& quantization = LayerOf<DequantizeSpec>(test).quantization;
  quantization = test.inputs[0].info.quantization;
  Rescale(quantization.scales, Pick(rng, {-142, -128, -124}));
  return test;
}

RandomCase TinyBinaryConv(std::mt19937& rng) {
  RandomCase test = RandomBinaryConv(
      rng, {.groups = 1, .group_outputs = 12, .input_type = DataType::kBit});
  const int exponent = Pick(rng, {-146, -130, -126, -102});
  auto& layer = LayerOf<BinaryConvSpec>(test);
  Rescale(layer.scales, exponent);
  Rescale(layer.offsets, exponent);
  Rescale(layer.output.quantization.scales, exponent);
  return test;
}

RandomCase TinyInt8Conv(std::mt19937& rng) {
  ConvDraw draw = Depthwise(rng);
  draw.layout = Layout::kNhwc;
  if (rng() % 2 == 0) {
    draw.rounding = Rounding::kMegEngine;
  } else {
    draw.output_type = DataType::kFloat32;
  }
  RandomCase test = RandomInt8Conv(rng, draw);
  // Any lower, and MEGENGINE's 1 / sy could be infinite.
  const int exponent = draw.rounding ? -122 : -127;
  auto& layer = LayerOf<ConvSpec>(test);
  Rescale(layer.weights->info.quantization.scales, exponent);
  Rescale(layer.output.quantization.scales, exponent);
  return test;
}

// The one 8-bit formula that works in real values.
RandomCase TinyDifference(std::mt19937& rng) {
  RandomCase test = testing::RandomEveryPair(rng, Arithmetic::kOnnxRuntime,
                                             Operator::kSubtract);
  const int exponent = Pick(rng, {-134, -126, -122, -96});
  for (const int i : {0, 1}) {
    Rescale(test.spec.inputs[i].quantization.scales, exponent);
    Rescale(test.inputs[i].info.quantization.scales, exponent);
  }
  Rescale(LayerOf<ElementwiseSpec>(test).output.quantization.scales, exponent);
  return test;
}

// Some of the floats that these draw are denormal.
RandomCase FloatReduction(std::mt19937& rng) {
  const Generator layers[] = {testing::RandomMaxPool,
                              testing::RandomAveragePool,
                              testing::RandomSoftmax};
  return layers[rng() % 3](rng, {.input_type = DataType::kFloat32});
}

RandomCase ExtremeAveragePool(std::mt19937& rng) {
  RandomCase test =
      testing::RandomAveragePool(rng, {.input_type = DataType::kInt8});
  const int exponent = Pick(rng, {-135, -124, -96, 104, 124});
  auto& layer = LayerOf<AveragePoolSpec>(test);
  layer.activation = Activation::kNone;
  Rescale(layer.output.quantization.scales, exponent);
  Rescale(test.spec.inputs[0].quantization.scales, exponent);
  Rescale(test.inputs[0].info.quantization.scales, exponent);
  return test;
}

void CheckDenormals(Device& device) {
  for (const auto draw : {ExtremeQuantize, TinyDequantize, TinyBinaryConv,
                          TinyInt8Conv, FloatReduction, ExtremeAveragePool}) {
    Check(device, 100, draw);
  }
}

TEST(DenormalTest, AreExact) { CheckDenormals(Portable()); }

// A portable lowering whose programs the compiler may let flush denormals.
class Flushing : public Lowering {
 public:
  static std::unique_ptr<Lowering> Lower(const Layer& layer,
                                         const DeviceTraits& device) {
    DeviceTraits traits = device;
    traits.keeps_denormals = false;
    return std::make_unique<Flushing>(
        PortableVariants().back().lower(layer, traits));
  }

  explicit Flushing(std::unique_ptr<Lowering> base) : base_(std::move(base)) {}

  int64_t constant_bytes() const override { return base_->constant_bytes(); }
  std::vector<std::vector<uint8_t>> Constants() const override {
    return base_->Constants();
  }
  bool takes_image_indices() const override {
    return base_->takes_image_indices();
  }
  std::string KernelName(int tile) const override {
    return base_->KernelName(tile);
  }
  ProgramSource Source(int tile) const override {
    ProgramSource source = base_->Source(tile);
    source.build_options += " -cl-denorms-are-zero";
    return source;
  }
  Launch LaunchOfRun(int tile, std::span<const Geometry> geometries,
                     int64_t batch) const override {
    return base_->LaunchOfRun(tile, geometries, batch);
  }

 private:
  std::unique_ptr<Lowering> base_;
};

TEST(DenormalTest, AreExactOnADeviceThatFlushesThem) {
  Variant flushing = PortableVariants().back();
  flushing.lower = Flushing::Lower;
  const absl::StatusOr<Api> api = Api::Load();
  ASSERT_TRUE(api.ok()) << api.status();
  const auto devices = CreateDevices({}, *api, {&flushing, 1});
  ASSERT_TRUE(devices.ok()) << devices.status();
  Device& device = *devices->front();
  CheckDenormals(device);
  Check(device, 8, TinyDifference);
  Check(device, 200, [](std::mt19937& rng) {
    return (rng() % 2 == 0 ? testing::RandomElementwise : testing::RandomUnary)(
        rng, {.input_type = DataType::kFloat32, .layout = Layout::kNhwc});
  });
  Check(device, 100,
        [](std::mt19937& rng) { return testing::RandomBatchNorm(rng, {}); });
}

}  // namespace
}  // namespace qconv::opencl
