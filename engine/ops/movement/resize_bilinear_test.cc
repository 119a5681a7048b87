#include "engine/ops/movement/resize_bilinear.h"

#include <cstdint>

#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

using ResizeBilinearTest = SpecTest;

TEST_F(ResizeBilinearTest, EachRuntimeRoundsItsOwnWay) {
  const TensorView row = Tensor(Info({1, 1, 4, 1}), {0xFB, 0, 5, 2});
  // The second, fourth and sixth outputs are -2.5, 2.5 and 3.5.
  const auto resized = [&](Arithmetic arithmetic, bool truncate = false) {
    return ValuesOf<int8_t>(RunLayer(
        ResizeBilinearSpec{
            {1, 7}, {}, Coordinates::kAlignCorners, arithmetic, truncate},
        row));
  };
  EXPECT_THAT(resized(Arithmetic::kOnnxRuntime),
              ElementsAre(-5, -2, 0, 2, 5, 4, 2));
  EXPECT_THAT(resized(Arithmetic::kOnnxRuntime, /*truncate=*/true),
              ElementsAre(-5, -2, 0, 2, 5, 3, 2));
  EXPECT_THAT(resized(Arithmetic::kLiteRt), ElementsAre(-5, -3, 0, 3, 5, 4, 2));
  EXPECT_THAT(resized(Arithmetic::kXnnpack),
              ElementsAre(-5, -2, 0, 3, 5, 4, 2));
}

TEST_F(ResizeBilinearTest, NamesWhatIsWrong) {
  const auto check = [&](const ResizeBilinearSpec& spec,
                         DataType type = DataType::kInt8) {
    return RunLayer(spec, Filled(Info({1, 2, 2, 1}, Layout::kNhwc, type)))
        .status();
  };
  EXPECT_THAT(check({}), IsInvalid("resize_bilinear.sizes"));
  EXPECT_THAT(check({.scales = {0.1F, 1}}),
              IsInvalid("resize_bilinear.scales"));
  EXPECT_THAT(check({.sizes = {3, 3}}, DataType::kInt32),
              IsInvalid("input.data_type"));
  EXPECT_THAT(check({.sizes = {3, 3}, .truncate = true}, DataType::kFloat32),
              IsInvalid("resize_bilinear.truncate"));
  EXPECT_THAT(
      check({{3, 3}, {}, Coordinates::kPytorchHalfPixel, Arithmetic::kLiteRt}),
      IsInvalid("resize_bilinear.coordinates"));
}

}  // namespace
}  // namespace qconv::testing
