// Models by id and by name, bounded in bytes.

#ifndef QCONV_ENGINE_STORE_MODEL_STORE_H_
#define QCONV_ENGINE_STORE_MODEL_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/served_model.h"
#include "engine/support/lru_order.h"

namespace qconv {

// The longest file name, since files give models their names.
inline constexpr int64_t kMaxModelNameBytes = 255;
inline constexpr int64_t kMaxNamesPerModel = 64;

struct ModelReference {
  enum class Kind { kId, kName };

  Kind kind = Kind::kId;
  std::string text;
};

using ClassLabels = std::vector<std::string>;

// A model, and what it is called.
struct ModelVersion {
  ModelHandle model;
  // Empty if it has none.
  std::string name = {};
  // Files have numbers from 1 on. A model that has been given a name is its
  // version 1, or 0 if the name has files too.
  int64_t number = 1;
  // May be null.
  std::shared_ptr<const ClassLabels> labels = nullptr;
};

// Digits only, and no leading zero.
std::optional<int64_t> ParseVersionNumber(std::string_view text);

// Whether any model could have `name`. Errors call it `field`.
absl::Status CheckModelName(std::string_view field, std::string_view name);

// Thread-safe. The least recently used unnamed models are evicted to make room.
// Named models never are: their callers may have no copy to send again. Pinned
// models are those of files. They take none of the capacity, and leave only
// through SetVersions.
class ModelStore {
 public:
  enum class Departure { kDeleted, kEvicted };
  // Told of each model that has left. It may use the store.
  using Listener = std::function<void(const ServedModel&, Departure)>;

  explicit ModelStore(int64_t capacity_bytes, Listener on_departure = nullptr)
      : capacity_bytes_(capacity_bytes),
        on_departure_(std::move(on_departure)),
        unnamed_(capacity_bytes) {}

  // Counts as a use. NOT_FOUND if there is no such model. A name that is not
  // bound may be NAME/NUMBER, for a version.
  absl::StatusOr<ModelHandle> Find(const ModelReference& reference);

  // The same, with what the model is called.
  absl::StatusOr<ModelVersion> FindVersion(const ModelReference& reference);

  // All that go by `name`, the lowest first.
  std::vector<ModelVersion> VersionsOf(const std::string& name) const;

  // Those of every name, and the models that have none.
  std::vector<ModelVersion> AllVersions() const;

  // The versions that SetVersions has made of the model `id`.
  std::vector<ModelVersion> PinsOf(const std::string& id) const;

  // Replaces the versions of `name` in one step. They have been added as pinned
  // and come lowest first. If the highest has changed, the name moves to it.
  // Each takes its NAME/NUMBER from any model that was given that name.
  // Every model that is then no version of any name is unpinned, and leaves
  // unless it has a name.
  void SetVersions(const std::string& name, std::vector<ModelVersion> versions);

  // Whether this very object is here. It does not count as a use.
  bool Has(const ServedModel& model) const;

  // Whether Add would take `name` for the model `id`.
  absl::Status CheckName(const std::string& id, const std::string& name) const;

  // Stores `model` unless its id is here already, and binds `name` to it unless
  // that is empty. On an error nothing changes.
  absl::Status Add(const ModelHandle& model, const std::string& name,
                   bool pinned);

  // Binds `name` to the model `id` in one step, whether or not another model
  // has it. Returns the id that the name meant until now, or an empty one.
  absl::StatusOr<std::string> SetName(const std::string& id,
                                      const std::string& name);

  // The id of the highest version that SetVersions gave `name`, or an empty
  // one.
  std::string PinnedAs(const std::string& name) const;

  // Takes account of a model that has grown, if it is here. Named models stay
  // even if they now pass the capacity.
  void Remeasure(const std::string& id);

  // By id, removes a model and its names. By name, removes that name, and the
  // model with its last one. Those who hold the model can go on using it.
  absl::Status Delete(const ModelReference& reference);

  // Removes every model whose id starts with `prefix`.
  void DeleteWithPrefix(const std::string& prefix);

  // At most `count` models, in the order of their ids, starting past `after`.
  std::vector<ModelHandle> List(const std::string& after, int64_t count) const;

  // In the order in which they were bound.
  std::vector<std::string> NamesOf(const std::string& id) const;

  int64_t size() const {
    const std::lock_guard lock(mutex_);
    return std::ssize(entries_);
  }

  // How much of the capacity is taken.
  int64_t used_bytes() const {
    const std::lock_guard lock(mutex_);
    return named_bytes_ + unnamed_.used_bytes();
  }

 private:
  struct Entry {
    ModelHandle model;
    std::vector<std::string> names;
    bool pinned = false;
    // One of the versions that it is, as NAME/NUMBER.
    std::string pin;
    // Its share of `named_bytes_`.
    int64_t named_bytes = 0;

    int64_t SizeBytes() const;
  };
  using Entries = std::map<std::string, Entry>;
  class Change;

  // All of these need `mutex_`.
  absl::StatusOr<Entries::iterator> Locate(const ModelReference& reference);
  // Null unless `text` is NAME/NUMBER.
  const ModelVersion* PinAt(std::string_view text) const;
  ModelVersion VersionAt(const std::string& bound_name) const;
  void AppendVersions(const std::string& name,
                      std::vector<ModelVersion>& versions) const;
  std::string PinnedAsLocked(const std::string& name) const;
  // Takes `name` from the model that has it, if one does.
  void Unbind(const std::string& name, Change& change);
  void UnpinUnused(Change& change);
  absl::Status CheckIsNoVersion(std::string_view field,
                                std::string_view name) const;
  absl::Status CheckNameLocked(const std::string& id,
                               const std::string& name) const;
  absl::Status CheckRoomFor(const Entry& entry) const;
  // Counts `entry` at its present size, and evicts what then does not fit.
  void Charge(Entry& entry, Change& change);
  void Discharge(Entry& entry);
  ModelHandle Remove(Entries::iterator entry);

  const int64_t capacity_bytes_;
  const Listener on_departure_;
  mutable std::mutex mutex_;
  Entries entries_;
  std::unordered_map<std::string, std::string> ids_by_name_;
  // No list is empty. SetName leaves them alone.
  std::map<std::string, std::vector<ModelVersion>, std::less<>> pins_by_name_;
  int64_t named_bytes_ = 0;
  // Has what the named models leave of the capacity.
  LruOrder unnamed_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_STORE_MODEL_STORE_H_
