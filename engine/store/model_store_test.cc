#include "engine/store/model_store.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/testing/fake_device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;

constexpr int64_t kUnit = FakeDevice::kPackedBytes;

class ModelStoreTest : public ::testing::Test {
 protected:
  StatusCode Add(const std::string& id, const std::string& name = "",
                 int64_t units = 1, bool pinned = false) {
    const Model model = {.size_bytes = units * kUnit};
    return store_.Add(std::make_shared<ServedModel>(id, model), name, pinned)
        .code();
  }

  std::vector<std::string> Ids(const std::string& after = "",
                               int64_t count = 100) const {
    std::vector<std::string> ids;
    for (const auto& model : store_.List(after, count)) {
      ids.push_back(model->id());
    }
    return ids;
  }

  // By one unit, as when it is packed for another device.
  void Grow(const std::string& id) {
    store_.Find({.text = id})
        .value()
        ->AddPrepared(device_, *device_.Prepare(nullptr, {}));
    store_.Remeasure(id);
  }

  static ModelReference Named(const std::string& name) {
    return {ModelReference::Kind::kName, name};
  }

  FakeDevice device_;
  std::vector<std::string> departures_;
  // Three models, and their names.
  ModelStore store_{
      3 * kUnit + kUnit / 2,
      [this](const ServedModel& model, ModelStore::Departure departure) {
        const bool evicted = departure == ModelStore::Departure::kEvicted;
        departures_.push_back((evicted ? "evicted " : "deleted ") + model.id());
      }};
};

TEST_F(ModelStoreTest, EvictsTheLeastRecentlyUsedOfTheUnnamed) {
  Add("a", "named");
  Add("b");
  Add("c");
  ASSERT_TRUE(store_.Find({.text = "b"}).ok());
  EXPECT_EQ(Add("d"), StatusCode::kOk);
  EXPECT_THAT(Ids(), ElementsAre("a", "b", "d"));
  EXPECT_THAT(departures_, ElementsAre("evicted c"));
}

TEST_F(ModelStoreTest, RefusesAModelThatWouldEvictANamedOne) {
  Add("a", "x", 2);
  Add("b");
  EXPECT_EQ(Add("c", "", 2), StatusCode::kResourceExhausted);
  EXPECT_EQ(Add("c", "y", 2), StatusCode::kResourceExhausted);
  EXPECT_THAT(Ids(), ElementsAre("a", "b"));
  ASSERT_TRUE(store_.Delete(Named("x")).ok());
  EXPECT_EQ(Add("c", "y", 2), StatusCode::kOk);
  EXPECT_THAT(departures_, ElementsAre("deleted a"));
}

TEST_F(ModelStoreTest, GrowthEvictsNoNamedModel) {
  Add("a", "x");
  Add("b", "y");
  Add("c");
  Grow("a");
  Grow("b");
  EXPECT_THAT(Ids(), ElementsAre("a", "b"));
  EXPECT_GT(store_.used_bytes(), 4 * kUnit);
  EXPECT_EQ(Add("a", "x"), StatusCode::kOk);
  EXPECT_EQ(Add("c"), StatusCode::kResourceExhausted);
}

TEST_F(ModelStoreTest, ANameMovesAndItsOldModelStaysUntilEvicted) {
  Add("a", "x");
  Add("b");
  Add("c");
  const int64_t used_bytes = store_.used_bytes();
  EXPECT_EQ(store_.SetName("b", "x").value(), "a");
  EXPECT_EQ(store_.SetName("b", "x").value(), "b");
  EXPECT_EQ(store_.used_bytes(), used_bytes);
  EXPECT_EQ(store_.SetName("b", "y").value(), "");
  EXPECT_TRUE(absl::IsNotFound(store_.SetName("z", "x").status()));
  EXPECT_EQ(store_.Find(Named("x")).value()->id(), "b");
  EXPECT_THAT(store_.NamesOf("a"), ElementsAre());
  Add("d");
  Add("e");
  EXPECT_THAT(departures_, ElementsAre("evicted c", "evicted a"));
}

TEST_F(ModelStoreTest, ANameCannotLookLikeAnId) {
  Add("a");
  for (const char digit : {'0', 'f', 'F'}) {
    const std::string name(64, digit);
    EXPECT_EQ(Add("a", name), StatusCode::kInvalidArgument);
    EXPECT_TRUE(absl::IsInvalidArgument(store_.SetName("a", name).status()));
  }
  EXPECT_TRUE(absl::IsInvalidArgument(store_.SetName("a", "").status()));
  EXPECT_EQ(Add("a", std::string(63, 'f')), StatusCode::kOk);
}

TEST_F(ModelStoreTest, AModelPastTheCapacityEvictsNothing) {
  Add("a");
  EXPECT_EQ(Add("b", "big", 4), StatusCode::kResourceExhausted);
  EXPECT_THAT(Ids(), ElementsAre("a"));
  EXPECT_FALSE(store_.Find(Named("big")).ok());
}

TEST_F(ModelStoreTest, PackingForAnotherDeviceCounts) {
  for (const char* id : {"a", "b", "c"}) Add(id);
  Grow("c");
  EXPECT_THAT(Ids(), ElementsAre("b", "c"));
}

TEST_F(ModelStoreTest, PinnedModelsStay) {
  Add("a", "", 10, /*pinned=*/true);
  store_.SetVersions("file", {{store_.Find({.text = "a"}).value(), "file"}});
  Add("a", "alias", 10);
  for (const char* id : {"b", "c", "d", "e"}) Add(id);
  EXPECT_TRUE(absl::IsFailedPrecondition(store_.Delete(Named("file"))));
  EXPECT_TRUE(absl::IsFailedPrecondition(store_.Delete({.text = "a"})));
  // The file's name may move, and the model outlives its other names.
  EXPECT_EQ(store_.SetName("e", "file").value(), "a");
  EXPECT_EQ(store_.PinnedAs("file"), "a");
  EXPECT_TRUE(store_.Delete(Named("alias")).ok());
  EXPECT_THAT(Ids(), ElementsAre("a", "c", "d", "e"));
}

TEST_F(ModelStoreTest, TheNameFollowsTheHighestVersion) {
  const auto publish = [this](const std::vector<std::string>& ids) {
    std::vector<ModelVersion> versions;
    for (const std::string& id : ids) {
      Add(id, "", 10, /*pinned=*/true);
      versions.push_back(
          {store_.Find({.text = id}).value(), "m", std::ssize(versions) + 1});
    }
    store_.SetVersions("m", versions);
  };
  const auto id_of = [this](const std::string& name) {
    const absl::StatusOr<ModelHandle> model = store_.Find(Named(name));
    return model.ok() ? (*model)->id() : "none";
  };
  publish({"a", "b"});
  EXPECT_EQ(id_of("m"), "b");
  EXPECT_EQ(id_of("m/1"), "a");
  EXPECT_EQ(id_of("m/01"), "none");
  EXPECT_EQ(store_.FindVersion({.text = "a"})->name, "m");
  EXPECT_TRUE(absl::IsFailedPrecondition(store_.Delete(Named("m/1"))));

  // No other model can hide a version, whichever comes first.
  EXPECT_EQ(Add("d", "m/1"), StatusCode::kAlreadyExists);
  EXPECT_TRUE(absl::IsAlreadyExists(store_.SetName("b", "m/1").status()));
  ASSERT_TRUE(store_.SetName("a", "m/3").ok());
  publish({"a", "b", "d"});
  EXPECT_EQ(id_of("m/3"), "d");
  publish({"a", "b"});

  // A name that was moved stays there until the highest version changes.
  Add("c");
  ASSERT_TRUE(store_.SetName("c", "m").ok());
  publish({"a", "b"});
  EXPECT_EQ(store_.FindVersion(Named("m"))->number, 0);
  EXPECT_EQ(store_.VersionsOf("m").size(), 3);
  ASSERT_TRUE(store_.SetName("a", "alias").ok());
  publish({"a"});
  EXPECT_EQ(id_of("m"), "a");
  EXPECT_THAT(Ids(), ElementsAre("a", "c"));

  // Another name keeps the model, which then counts against the capacity.
  publish({});
  EXPECT_EQ(id_of("m"), "none");
  EXPECT_EQ(id_of("alias"), "a");
  EXPECT_GT(store_.used_bytes(), 10 * kUnit);
}

TEST_F(ModelStoreTest, ANameBelongsToOneModel) {
  Add("a", "x");
  EXPECT_EQ(Add("a", "x"), StatusCode::kOk);
  EXPECT_EQ(Add("a", "y"), StatusCode::kOk);
  EXPECT_EQ(Add("b", "x"), StatusCode::kAlreadyExists);
  EXPECT_THAT(Ids(), ElementsAre("a"));
  EXPECT_THAT(store_.NamesOf("a"), ElementsAre("x", "y"));
  EXPECT_FALSE(store_.Find(Named("a")).ok());

  EXPECT_TRUE(store_.Delete(Named("y")).ok());
  EXPECT_THAT(store_.NamesOf("a"), ElementsAre("x"));
  EXPECT_TRUE(absl::IsNotFound(store_.Delete(Named("y"))));
  EXPECT_TRUE(store_.Delete(Named("x")).ok());
  EXPECT_EQ(store_.Delete({.text = "a"}).code(), StatusCode::kNotFound);
  EXPECT_EQ(Add("b", "x"), StatusCode::kOk);
}

TEST_F(ModelStoreTest, NamesAreBounded) {
  EXPECT_EQ(Add("a", std::string(kMaxModelNameBytes + 1, 'n')),
            StatusCode::kResourceExhausted);
  for (int i = 0; i < kMaxNamesPerModel; ++i) {
    ASSERT_EQ(Add("a", absl::StrCat(i)), StatusCode::kOk);
  }
  EXPECT_EQ(Add("a", "another"), StatusCode::kResourceExhausted);
  EXPECT_TRUE(
      absl::IsResourceExhausted(store_.SetName("a", "another").status()));
  EXPECT_EQ(Add("a", "0"), StatusCode::kOk);
}

TEST_F(ModelStoreTest, ListsInPages) {
  for (const char* id : {"c", "a", "b"}) Add(id);
  EXPECT_THAT(Ids("", 2), ElementsAre("a", "b"));
  EXPECT_THAT(Ids("b", 2), ElementsAre("c"));
}

}  // namespace
}  // namespace qconv
