// `mat_mul`, `layer_norm` and `detect_boxes`, on values that can be followed by
// hand.

#include <cmath>
#include <vector>

#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Layout kNone = Layout::kUnspecified;

using HeadsTest = SpecTest;

TEST_F(HeadsTest, MatMulMultipliesRowsByColumns) {
  const TensorView a = Floats({1, 1, 2}, kNone, {1, 2});
  const TensorView b = Floats({1, 2, 3}, kNone, {1, 2, 3, 10, 20, 30});
  EXPECT_THAT(ValuesOf<float>(RunLayer(MatMulSpec{}, a, b)),
              ElementsAre(21, 42, 63));
  EXPECT_THAT(RunLayer(MatMulSpec{}, b, a).status(),
              IsInvalid("inputs[1].shape"));
  EXPECT_THAT(
      RunLayer(MatMulSpec{}, a, Filled(Info({1, 2, 3}, kNone))).status(),
      IsInvalid("inputs[1].data_type"));
  EXPECT_THAT(RunLayer(MatMulSpec{}, a).status(),
              IsInvalid("the number of inputs"));
  const TensorView planes = Filled(Info({1, 2, 2, 2}, Layout::kNchw));
  EXPECT_THAT(RunLayer(MatMulSpec{}, planes, planes).status(),
              IsInvalid("inputs[0].layout"));
}

TEST_F(HeadsTest, LayerNormTakesEachPixelByItself) {
  const TensorView pixels = Floats({1, 2, 2}, kNone, {1, 5, 8, -8});
  const LayerNormSpec layer = {.scales = {2, 3}, .offsets = {10}, .epsilon = 0};
  EXPECT_THAT(ValuesOf<float>(RunLayer(layer, pixels)),
              ElementsAre(8, 13, 12, 7));
  EXPECT_THAT(RunLayer(LayerNormSpec{.scales = {1, 2, 3}}, pixels).status(),
              IsInvalid("layer_norm.scales"));
  EXPECT_THAT(RunLayer(LayerNormSpec{.epsilon = NAN}, pixels).status(),
              IsInvalid("layer_norm.epsilon"));
}

class DetectBoxesTest : public SpecTest {
 protected:
  // The first two anchors share three quarters of each, and the third is apart.
  DetectBoxesSpec layer_ = {.anchors = {2, 2, 4, 4, 2, 3, 4, 4, 9, 9, 2, 2},
                            .divisors = {1, 1, 1, 1},
                            .min_score = 0.3F,
                            .max_overlap = 0.5F,
                            .max_detections = 3};
  const TensorView encodings_ =
      Floats({1, 3, 4}, kNone, std::vector<float>(12));
  const TensorView scores_ =
      Floats({1, 3, 2}, kNone, {0.5F, 0, 0, 0.75F, 0.25F, 0.5F});
};

TEST_F(DetectBoxesTest, DropsWhatABetterBoxHides) {
  EXPECT_THAT(ValuesOf<float>(RunLayer(layer_, encodings_, scores_)),
              ElementsAre(0, 1, 4, 5, 1, 0.75, 1, 2,   //
                          8, 8, 10, 10, 1, 0.5, 1, 2,  //
                          0, 0, 0, 0, 0, 0, 0, 2));
}

TEST_F(DetectBoxesTest, KeepsClassesApartIfAsked) {
  layer_.max_per_class = 1;
  EXPECT_THAT(ValuesOf<float>(RunLayer(layer_, encodings_, scores_)),
              ElementsAre(0, 1, 4, 5, 1, 0.75, 1, 2,  //
                          0, 0, 4, 4, 0, 0.5, 1, 2,   //
                          0, 0, 0, 0, 0, 0, 0, 2));
}

TEST_F(DetectBoxesTest, NamesAWrongField) {
  const auto changed = [&](auto change) {
    DetectBoxesSpec copy = layer_;
    change(copy);
    return RunLayer(copy, encodings_, scores_).status();
  };
  EXPECT_THAT(changed([](auto& d) { d.anchors.pop_back(); }),
              IsInvalid("detect_boxes.anchors"));
  EXPECT_THAT(changed([](auto& d) { d.divisors[1] = 0; }),
              IsInvalid("detect_boxes.divisors"));
  EXPECT_THAT(changed([](auto& d) { d.background_classes = 2; }),
              IsInvalid("detect_boxes.background_classes"));
  EXPECT_THAT(changed([](auto& d) { d.max_overlap = NAN; }),
              IsInvalid("detect_boxes.max_overlap"));
  EXPECT_THAT(changed([](auto& d) { d.max_detections = 1025; }),
              IsPastLimit("detect_boxes.max_detections"));
  EXPECT_THAT(RunLayer(layer_, scores_, scores_).status(),
              IsInvalid("inputs[0].shape"));
}

}  // namespace
}  // namespace qconv::testing
