// `gather`, `rearrange` and `slice.ends`, on values that can be followed by
// hand.

#include <cstdint>

#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Layout kNone = Layout::kUnspecified;

using IndexingTest = SpecTest;

TEST_F(IndexingTest, GatherWrapsNegativeIndicesAndClampsOthers) {
  const TensorView rows = Tensor(Info({1, 3, 2}, kNone), {1, 2, 3, 4, 5, 6});
  const TensorView indices = Tensor(Info({1, 2, 1}, kNone, DataType::kInt32),
                                    {0xFE, 0xFF, 0xFF, 0xFF, 9, 0, 0, 0});
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(GatherSpec{1}, rows, indices)),
              ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(GatherSpec{2, indices}, rows)),
              ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(RunLayer(GatherSpec{1}, rows, rows).status(),
              IsInvalid("inputs[1].data_type"));
  EXPECT_THAT(RunLayer(GatherSpec{0, indices}, rows).status(),
              IsInvalid("gather.axis"));
  EXPECT_THAT(
      RunLayer(GatherSpec{1, indices}, Filled(Info({1, 2, 2, 2}))).status(),
      IsInvalid("a fixed size"));
}

TEST_F(IndexingTest, RearrangeMovesDepthToSpaceAndFlattens) {
  const TensorView image = Tensor(Info({1, 1, 2, 4}), {1, 2, 3, 4, 5, 6, 7, 8});
  RearrangeSpec layer = {.splits = {{-1}, {-1}, {2, 2}},
                         .joins = {{0, 2}, {1, 3}, {}},
                         .layout = Layout::kNhwc};
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(layer, image)),
              ElementsAre(1, 2, 5, 6, 3, 4, 7, 8));
  layer.joins = {{0, 1, 2}, {3}};
  layer.layout = kNone;
  EXPECT_THAT(RunLayer(layer, image).value().info.shape, ElementsAre(1, 4, 2));
}

TEST_F(IndexingTest, RearrangeNamesAWrongField) {
  const auto check = [&](const RearrangeSpec& layer) {
    return RunLayer(layer, Filled(Info({1, 2, 3, 4}))).status();
  };
  EXPECT_THAT(check({{{-1}, {-1}}, {{0}, {1}}}), IsInvalid("rearrange.splits"));
  EXPECT_THAT(check({{{-1, -1}, {-1}, {4}}, {{0, 1, 2}, {3}}}),
              IsInvalid("rearrange.splits[0]"));
  EXPECT_THAT(check({{{-1}, {-1}, {4}}, {{0, 1}, {1}}}),
              IsInvalid("rearrange.joins[1]"));
  EXPECT_THAT(check({{{-1}, {-1}, {4}}, {{0}, {2}}}), IsInvalid("factor 1"));
  EXPECT_THAT(check({{{-1}, {-1}, {4}}, {{2}, {0, 1}}}),
              IsInvalid("channel count is open"));
  EXPECT_THAT(check({{{-1}, {-1, 2}, {4}}, {{0, 1, 2}, {3}}}),
              IsInvalid("width is 3; expected a multiple of 2"));
}

TEST_F(IndexingTest, SliceCutsAnOpenSizeAsPythonDoes) {
  const TensorView image = Tensor(Info({1, 1, 5, 1}), {1, 2, 3, 4, 5});
  SliceSpec layer = {
      .starts = {0, -1, 0}, .steps = {1, -2, 1}, .ends = {9, INT64_MIN, 9}};
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(layer, image)), ElementsAre(5, 3, 1));
  layer.starts[0] = 1;
  EXPECT_THAT(RunLayer(layer, image).status(), IsInvalid("leave something"));
}

}  // namespace
}  // namespace qconv::testing
