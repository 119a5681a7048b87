#include "engine/model/lifetimes.h"

#include <vector>

#include "engine/model/model.h"
#include "engine/model/views.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/slice.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

// Values are numbered from the input, 0, and then by the node that writes them.
class LifetimesTest : public SpecTest {
 protected:
  // x, then a slice of a convolution, two more, and their concatenation.
  Model SplitAndJoin() {
    return Model::Create({{Named("x", Info({1, 2, 2, 3}))},
                          {Node("x", "a", Conv(8, 1, 3)),
                           Node("a", "half", SliceSpec{{0, 0, 4}, {2, 2, 4}}),
                           Node("half", "b", Conv(5, 1, 4)),
                           Node("b", "c", Conv(6, 1, 5)),
                           {"", {"b", "c"}, "both", ConcatenateSpec{.axis = 3}},
                           Node("both", "y", Conv(1, 1, 11))},
                          {"y"}},
                         {})
        .value();
  }
};

TEST_F(LifetimesTest, AValueWithinOneStepNeedsNoMemory) {
  const OperationRun steps[] = {{0, 3}, {3, 2}, {5, 1}};
  EXPECT_THAT(FindLifetimes(SplitAndJoin(), steps),
              ElementsAre(FieldsAre(3, 0, 1), FieldsAre(5, 1, 2)));
}

TEST_F(LifetimesTest, AViewKeepsItsBaseAlive) {
  const Model model = SplitAndJoin();
  const Views views = FindViews(
      model, std::vector<ViewSupport>(6, {.reads = true, .writes = true}));
  EXPECT_THAT(views,
              ElementsAre(Pair(2, FieldsAre(1, 4)), Pair(3, FieldsAre(5, 0)),
                          Pair(4, FieldsAre(5, 5))));
  EXPECT_THAT(FindLifetimes(model, SeparateSteps(model), views),
              ElementsAre(FieldsAre(1, 0, 2), FieldsAre(5, 2, 5)));
}

TEST_F(LifetimesTest, AViewNeedsKernelsThatTakeIt) {
  EXPECT_THAT(FindViews(SplitAndJoin(), std::vector<ViewSupport>(6)),
              IsEmpty());
  EXPECT_THAT(
      FindViews(SplitAndJoin(), std::vector<ViewSupport>(6, {.reads = true})),
      ElementsAre(Pair(2, FieldsAre(1, 4))));
}

}  // namespace
}  // namespace qconv::testing
