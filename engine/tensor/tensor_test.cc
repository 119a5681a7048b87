#include "engine/tensor/tensor.h"

#include <limits>

#include "base/integers.h"
#include "engine/tensor/limits.h"
#include "engine/testing/test_specs.h"

namespace qconv::testing {
namespace {

absl::Status Check(const TensorInfo& info,
                   TensorRole role = TensorRole::kActivation) {
  return CheckTensorInfo(info, role, "t");
}

TEST(TensorTest, ShapeOfInvertsDimensionsOf) {
  for (const Layout layout : {Layout::kNhwc, Layout::kNchw, Layout::kNc4hw4,
                              Layout::kOhwi, Layout::kOihw, Layout::kHwio}) {
    const TensorInfo info = Info({2, 3, 5, 7}, layout);
    EXPECT_EQ(ShapeOf(DimensionsOf(info), layout), info.shape);
  }
  const Dimensions hwio = DimensionsOf(Info({2, 3, 5, 7}, Layout::kHwio));
  EXPECT_EQ(hwio.count, 7);
  EXPECT_EQ(hwio.image, (ImageShape{2, 3, 5}));
  EXPECT_EQ(DimensionsOf(Info({2, 3, 5}, Layout::kUnspecified)).image,
            (ImageShape{1, 3, 5}));
}

TEST(TensorTest, ByteSizeCountsSpareLanesAndBitsAndSaturates) {
  EXPECT_EQ(ByteSize(Info({2, 5, 3, 3}, Layout::kNc4hw4, DataType::kInt16)),
            288);
  EXPECT_EQ(ByteSize(Info({3, 1, 1, 3}, Layout::kNhwc, DataType::kBit)), 2);
  for (const DataType type : {DataType::kBit, DataType::kFloat32}) {
    EXPECT_EQ(ByteSize(Info({1, kSaturated, 2, 2}, Layout::kNc4hw4, type)),
              kSaturated);
  }
}

TEST(TensorTest, RefusesInconsistentDescriptions) {
  EXPECT_THAT(Check(Info({1, 0, 2, 2})),
              IsInvalid("t.shape is [1, 0, 2, 2]; expected positive"));
  EXPECT_THAT(Check(Info({}, Layout::kUnspecified)), IsInvalid("t.shape"));
  EXPECT_THAT(Check(Info({1, 2, 3})),
              IsInvalid("4 dimensions for layout NHWC"));
  EXPECT_THAT(Check(Info({1, 1, 1, 1}, Layout::kOhwi)), IsInvalid("t.layout"));
  EXPECT_THAT(Check(Info({1, 1, 1, 1}), TensorRole::kWeights),
              IsInvalid("expected OHWI"));
  EXPECT_THAT(Check(Info({1, 1, 1, 1}, Layout::kNc4hw4, DataType::kBit)),
              IsInvalid("t.layout"));
  EXPECT_THAT(Check(Info({1, 1, 1, 1}, Layout::kNhwc, DataType::kUnspecified)),
              IsInvalid("t.data_type"));
  TensorInfo info = Info({1, 1, 1, 1});
  info.bit_order = BitOrder::kMsbFirst;
  EXPECT_THAT(Check(info), IsInvalid("t.bit_order"));
}

TEST(TensorTest, OnlyAModelsBatchHeightAndWidthMayBeOpen) {
  const TensorInfo open = Info({-1, 3, -1, -1}, Layout::kNchw);
  EXPECT_EQ(Check(open, TensorRole::kModelInput), absl::OkStatus());
  EXPECT_THAT(Check(open), IsInvalid("t.shape"));
  EXPECT_THAT(Check(Info({1, 1, 1, -1}), TensorRole::kModelInput),
              IsInvalid("t.shape"));
  EXPECT_THAT(Check(Info({-2, 1, 1, 1}), TensorRole::kModelInput),
              IsInvalid("t.shape"));
}

TEST(TensorTest, EnforcesLimits) {
  EXPECT_EQ(Check(Info({kMaxBatch, kMaxImageSide, 1, kMaxChannels})),
            absl::OkStatus());
  EXPECT_THAT(Check(Info({kMaxBatch + 1, 1, 1, 1})),
              IsPastLimit("max_image_count"));
  EXPECT_THAT(Check(Info({1, 1, kMaxImageSide + 1, 1})), IsPastLimit("width"));
  EXPECT_THAT(Check(Info({1, 1, 1, kMaxChannels + 1})),
              IsPastLimit("max_channel_count"));
  EXPECT_THAT(
      Check(Named(std::string(kMaxNameBytes + 1, 'x'), Info({1, 1, 1, 1}))),
      IsPastLimit("t.name"));
}

TEST(TensorTest, ChecksQuantization) {
  const auto check = [](const Quantization& quantization,
                        DataType type = DataType::kUint8) {
    return CheckQuantization(quantization, type, 2, 3, "t");
  };
  EXPECT_EQ(check({{1, 2}, {255}, 3}), absl::OkStatus());
  EXPECT_THAT(check({{1, 2}, {}, 0}), IsInvalid("t.quantization.axis is 0"));
  EXPECT_THAT(check({{}, {1, 2, 3}, {}}),
              IsInvalid("zero_points has 3 values"));
  EXPECT_THAT(check({{1, std::numeric_limits<float>::infinity()}, {}, {}}),
              IsInvalid("scales[1] is inf"));
  EXPECT_THAT(check({{}, {-1}, {}}), IsInvalid("expected 0 to 255"));
  EXPECT_EQ(check({{1}, {0}, {}}, DataType::kFloat32), absl::OkStatus());
  EXPECT_THAT(check({{2}, {}, {}}, DataType::kFloat32), IsInvalid("no scale"));
}

}  // namespace
}  // namespace qconv::testing
