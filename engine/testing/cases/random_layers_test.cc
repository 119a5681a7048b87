#include "engine/testing/cases/random_layers.h"

#include <algorithm>
#include <cstdint>
#include <random>
#include <set>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "gtest/gtest.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

TEST(RandomInt8ConvTest, CasesAreValidAndSeldomSaturate) {
  std::mt19937 rng(1);
  int eight_bit = 0;
  int varied = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const RandomCase drawn = RandomInt8Conv(rng, {});
    SCOPED_TRACE(drawn.description);
    const auto model = Model::Create(drawn.spec, {});
    ASSERT_EQ(model.status(), absl::OkStatus());
    const auto outputs = RunReference(*model, drawn.inputs);
    ASSERT_EQ(outputs.status(), absl::OkStatus());
    const auto& [info, data] = outputs->front();
    if (!Is8Bit(info.data_type) || data.size() < 200) continue;
    ++eight_bit;
    varied += std::set(data.begin(), data.end()).size() >= 16 ? 1 : 0;
  }
  EXPECT_GT(varied, eight_bit * 3 / 4) << "of " << eight_bit;
}

TEST(RandomInt8ConvTest, KeepsWhatIsFixed) {
  std::mt19937 rng(2);
  for (int trial = 0; trial < 400; ++trial) {
    ConvDraw draw = {.batch = 2,
                     .height = 1,
                     .width = 3,
                     .groups = 2,
                     .group_outputs = 3,
                     .rounding = Rounding::kMnn,
                     .layout = Layout::kNhwc,
                     .weight_zero_points = trial % 2 == 0};
    if (trial % 3 == 0) draw.pad = 0;
    if (trial % 3 == 1) draw.kernel_width = 7;
    const RandomCase drawn = RandomInt8Conv(rng, draw);
    SCOPED_TRACE(drawn.description);
    const Model model = Model::Create(drawn.spec, {}).value();
    const auto& conv = std::get<Int8Conv>(model.operations[0].layer);
    EXPECT_EQ(drawn.inputs[0].info.shape,
              (std::vector<int64_t>{2, 1, 3, conv.shape.input_channels()}));
    EXPECT_EQ(conv.shape.output_channels(), 6);
    EXPECT_EQ(conv.requantization.rounding, Rounding::kMnn);
    EXPECT_EQ(std::ranges::count(conv.weight_zero_points, 0) < 6,
              draw.weight_zero_points);
    EXPECT_EQ(RunReference(model, drawn.inputs).status(), absl::OkStatus());
  }
}

TEST(RandomLayersTest, CasesOfEveryKindAreValidAndSeldomConstant) {
  std::mt19937 rng(3);
  const auto chain = [](std::mt19937& source, const ConvDraw& /*draw*/) {
    return RandomChain(source);
  };
  for (const auto draw : {RandomFloatConv, RandomBinaryConv, RandomQuantize,
                          RandomDequantize, +chain}) {
    int varied = 0;
    for (int trial = 0; trial < 150; ++trial) {
      const RandomCase drawn = draw(rng, {});
      SCOPED_TRACE(drawn.description);
      const auto model = Model::Create(drawn.spec, {});
      ASSERT_EQ(model.status(), absl::OkStatus());
      const auto outputs = RunReference(*model, drawn.inputs);
      ASSERT_EQ(outputs.status(), absl::OkStatus());
      const std::vector<uint8_t>& data = outputs->back().data;
      varied += std::set(data.begin(), data.end()).size() > 4 ? 1 : 0;
    }
    EXPECT_GT(varied, 100);
  }
}

}  // namespace
}  // namespace qconv::testing
