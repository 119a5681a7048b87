#include "engine/store/model_store.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/id_form.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace qconv {
namespace {

absl::Status CheckNameCount(std::string_view field, std::string_view name,
                            const std::vector<std::string>& bound) {
  if (std::ssize(bound) < kMaxNamesPerModel) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(field, " ", Quoted(name), " is past the limit of ",
                   kMaxNamesPerModel, " names for one model"));
}

std::string PinName(const std::string& name, const ModelVersion& version) {
  return absl::StrCat(name, "/", version.number);
}

}  // namespace

std::optional<int64_t> ParseVersionNumber(std::string_view text) {
  int64_t number = 0;
  if (absl::SimpleAtoi(text, &number) && number >= 0 &&
      absl::StrCat(number) == text) {
    return number;
  }
  return std::nullopt;
}

absl::Status CheckModelName(std::string_view field, std::string_view name) {
  if (std::ssize(name) > kMaxModelNameBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(field, " has ", name.size(), " bytes; the limit is ",
                     kMaxModelNameBytes));
  }
  if (name.empty() || HasIdForm(name)) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, " is ", Quoted(name),
        "; expected a name, and not an id's 64 hexadecimal digits"));
  }
  return absl::OkStatus();
}

// Holds the store's lock. The models that leave meanwhile are announced and
// freed once it has let go, since both may be slow.
class ModelStore::Change {
 public:
  explicit Change(ModelStore& store)
      : listener_(store.on_departure_), lock_(store.mutex_) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

  ~Change() {
    lock_.unlock();
    if (listener_ == nullptr) return;
    for (const auto& [model, departure] : left_) listener_(*model, departure);
  }

  void Add(ModelHandle model, Departure departure) {
    left_.emplace_back(std::move(model), departure);
  }

 private:
  const Listener& listener_;
  std::unique_lock<std::mutex> lock_;
  std::vector<std::pair<ModelHandle, Departure>> left_;
};

int64_t ModelStore::Entry::SizeBytes() const {
  return model->SizeBytes() + kCacheEntryBytes * (1 + std::ssize(names));
}

absl::StatusOr<ModelHandle> ModelStore::Find(const ModelReference& reference) {
  const std::lock_guard lock(mutex_);
  QCONV_ASSIGN_OR_RETURN(const auto entry, Locate(reference));
  unnamed_.Touch(entry->first);
  return entry->second.model;
}

absl::StatusOr<ModelVersion> ModelStore::FindVersion(
    const ModelReference& reference) {
  const std::lock_guard lock(mutex_);
  QCONV_ASSIGN_OR_RETURN(const auto found, Locate(reference));
  unnamed_.Touch(found->first);
  if (reference.kind == ModelReference::Kind::kName) {
    return ids_by_name_.contains(reference.text) ? VersionAt(reference.text)
                                                 : *PinAt(reference.text);
  }
  const Entry& entry = found->second;
  if (!entry.names.empty()) return VersionAt(entry.names.front());
  const ModelVersion* const pin = PinAt(entry.pin);
  return pin != nullptr ? *pin : ModelVersion{entry.model};
}

std::vector<ModelVersion> ModelStore::VersionsOf(
    const std::string& name) const {
  const std::lock_guard lock(mutex_);
  std::vector<ModelVersion> versions;
  AppendVersions(name, versions);
  return versions;
}

std::vector<ModelVersion> ModelStore::AllVersions() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> names;
  for (const auto& [name, id] : ids_by_name_) names.insert(name);
  for (const auto& [name, pins] : pins_by_name_) names.insert(name);
  std::vector<ModelVersion> versions;
  for (const std::string& name : names) AppendVersions(name, versions);
  for (const auto& [id, entry] : entries_) {
    if (entry.names.empty() && !entry.pinned) versions.push_back({entry.model});
  }
  return versions;
}

std::vector<ModelVersion> ModelStore::PinsOf(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  std::vector<ModelVersion> found;
  for (const auto& [name, pins] : pins_by_name_) {
    for (const ModelVersion& pin : pins) {
      if (pin.model->id() == id) found.push_back(pin);
    }
  }
  return found;
}

void ModelStore::SetVersions(const std::string& name,
                             std::vector<ModelVersion> versions) {
  Change change(*this);
  const std::string before = PinnedAsLocked(name);
  const auto bound = ids_by_name_.find(name);
  if (versions.empty()) {
    pins_by_name_.erase(name);
    if (bound != ids_by_name_.end() && bound->second == before) {
      Unbind(name, change);
    }
  } else {
    const std::string highest = versions.back().model->id();
    const bool moves = bound == ids_by_name_.end() || highest != before;
    for (const ModelVersion& version : versions) {
      Unbind(PinName(name, version), change);
    }
    pins_by_name_[name] = std::move(versions);
    if (moves) {
      Unbind(name, change);
      ids_by_name_[name] = highest;
      entries_.at(highest).names.push_back(name);
    }
  }
  UnpinUnused(change);
}

bool ModelStore::Has(const ServedModel& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(model.id());
  return found != entries_.end() && found->second.model.get() == &model;
}

absl::Status ModelStore::CheckName(const std::string& id,
                                   const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return CheckNameLocked(id, name);
}

absl::Status ModelStore::Add(const ModelHandle& model, const std::string& name,
                             bool pinned) {
  Change change(*this);
  const std::string& id = model->id();
  QCONV_RETURN_IF_ERROR(CheckNameLocked(id, name));

  const auto found = entries_.find(id);
  Entry entry = found == entries_.end() ? Entry{.model = model} : found->second;
  entry.pinned |= pinned;
  if (!name.empty() && !ids_by_name_.contains(name)) {
    entry.names.push_back(name);
  }
  if (found == entries_.end()) QCONV_RETURN_IF_ERROR(CheckRoomFor(entry));
  if (!name.empty()) ids_by_name_.emplace(name, id);
  Charge(entries_[id] = std::move(entry), change);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ModelStore::SetName(const std::string& id,
                                                const std::string& name) {
  QCONV_RETURN_IF_ERROR(CheckModelName("name", name));
  Change change(*this);
  QCONV_ASSIGN_OR_RETURN(const auto found, Locate({.text = id}));
  QCONV_RETURN_IF_ERROR(CheckIsNoVersion("name", name));
  Entry& entry = found->second;
  if (std::ranges::count(entry.names, name) > 0) return id;
  QCONV_RETURN_IF_ERROR(CheckNameCount("name", name, entry.names));

  entry.names.push_back(name);
  std::string previous_id = std::exchange(ids_by_name_[name], id);
  if (previous_id.empty()) {
    Charge(entry, change);
    return previous_id;
  }
  // In this order the name's bytes never count twice, which could evict.
  Entry& previous = entries_.at(previous_id);
  std::erase(previous.names, name);
  Discharge(previous);
  Charge(entry, change);
  Charge(previous, change);
  return previous_id;
}

std::string ModelStore::PinnedAs(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return PinnedAsLocked(name);
}

void ModelStore::Remeasure(const std::string& id) {
  Change change(*this);
  const auto found = entries_.find(id);
  if (found != entries_.end()) Charge(found->second, change);
}

absl::Status ModelStore::Delete(const ModelReference& reference) {
  Change change(*this);
  QCONV_ASSIGN_OR_RETURN(const auto found, Locate(reference));
  Entry& entry = found->second;
  const bool by_name = reference.kind == ModelReference::Kind::kName;
  if (by_name ? !ids_by_name_.contains(reference.text) ||
                    PinnedAsLocked(reference.text) == found->first
              : entry.pinned) {
    return absl::FailedPreconditionError(
        absl::StrCat("model ", Quoted(reference.text),
                     " comes from --model_dir and cannot be deleted; "
                     "RepositoryModelUnload takes it out of service"));
  }
  if (by_name && (entry.pinned || entry.names.size() > 1)) {
    ids_by_name_.erase(reference.text);
    std::erase(entry.names, reference.text);
    Charge(entry, change);
  } else {
    change.Add(Remove(found), Departure::kDeleted);
  }
  return absl::OkStatus();
}

void ModelStore::DeleteWithPrefix(const std::string& prefix) {
  Change change(*this);
  auto entry = entries_.lower_bound(prefix);
  while (entry != entries_.end() && entry->first.starts_with(prefix)) {
    change.Add(Remove(entry++), Departure::kDeleted);
  }
}

std::vector<ModelHandle> ModelStore::List(const std::string& after,
                                          int64_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<ModelHandle> models;
  for (auto entry = entries_.upper_bound(after);
       entry != entries_.end() && std::ssize(models) < count; ++entry) {
    models.push_back(entry->second.model);
  }
  return models;
}

std::vector<std::string> ModelStore::NamesOf(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return {};
  return found->second.names;
}

absl::Status ModelStore::CheckRoomFor(const Entry& entry) const {
  const int64_t size_bytes = entry.SizeBytes();
  if (entry.pinned || size_bytes <= capacity_bytes_ - named_bytes_) {
    return absl::OkStatus();
  }
  std::string message =
      absl::StrCat("model takes ", size_bytes, " bytes; the model cache holds ",
                   capacity_bytes_);
  if (size_bytes <= capacity_bytes_) {
    absl::StrAppend(&message,
                    ", and named models, which are never evicted, take ",
                    named_bytes_, ": delete one, or raise --model_cache_bytes");
  }
  return absl::ResourceExhaustedError(message);
}

void ModelStore::Charge(Entry& entry, Change& change) {
  const auto evict = [&](const std::vector<std::string>& ids) {
    for (const std::string& id : ids) {
      change.Add(Remove(entries_.find(id)), Departure::kEvicted);
    }
  };
  Discharge(entry);
  const int64_t size_bytes = entry.pinned ? 0 : entry.SizeBytes();
  if (!entry.names.empty()) entry.named_bytes = size_bytes;
  named_bytes_ += entry.named_bytes;
  evict(unnamed_.SetCapacity(
      std::max<int64_t>(0, capacity_bytes_ - named_bytes_)));
  if (!entry.pinned && entry.names.empty()) {
    evict(unnamed_.Put(entry.model->id(), size_bytes));
  }
}

void ModelStore::Discharge(Entry& entry) {
  named_bytes_ -= std::exchange(entry.named_bytes, 0);
  unnamed_.Remove(entry.model->id());
}

ModelHandle ModelStore::Remove(Entries::iterator entry) {
  for (const std::string& name : entry->second.names) ids_by_name_.erase(name);
  Discharge(entry->second);
  ModelHandle model = std::move(entry->second.model);
  entries_.erase(entry);
  return model;
}

absl::StatusOr<ModelStore::Entries::iterator> ModelStore::Locate(
    const ModelReference& reference) {
  const bool by_id = reference.kind == ModelReference::Kind::kId;
  if (by_id) {
    const auto entry = entries_.find(reference.text);
    if (entry != entries_.end()) return entry;
  } else {
    const auto named = ids_by_name_.find(reference.text);
    if (named != ids_by_name_.end()) return entries_.find(named->second);
    if (const ModelVersion* const pin = PinAt(reference.text)) {
      return entries_.find(pin->model->id());
    }
  }
  return absl::NotFoundError(absl::StrCat("this server has no model with the ",
                                          by_id ? "id " : "name ",
                                          Quoted(reference.text)));
}

const ModelVersion* ModelStore::PinAt(std::string_view text) const {
  const size_t slash = text.rfind('/');
  if (slash == std::string_view::npos) return nullptr;
  const auto pins = pins_by_name_.find(text.substr(0, slash));
  const std::optional<int64_t> number =
      ParseVersionNumber(text.substr(slash + 1));
  if (pins == pins_by_name_.end() || !number.has_value()) return nullptr;
  const auto pin =
      std::ranges::find(pins->second, *number, &ModelVersion::number);
  return pin == pins->second.end() ? nullptr : &*pin;
}

ModelVersion ModelStore::VersionAt(const std::string& bound_name) const {
  const ModelHandle& model = entries_.at(ids_by_name_.at(bound_name)).model;
  const auto pins = pins_by_name_.find(bound_name);
  if (pins == pins_by_name_.end()) return {model, bound_name, 1};
  const auto pin = std::ranges::find(pins->second.rbegin(), pins->second.rend(),
                                     model, &ModelVersion::model);
  return pin != pins->second.rend() ? *pin : ModelVersion{model, bound_name, 0};
}

void ModelStore::AppendVersions(const std::string& name,
                                std::vector<ModelVersion>& versions) const {
  const auto pins = pins_by_name_.find(name);
  const bool has_pins = pins != pins_by_name_.end();
  if (ids_by_name_.contains(name)) {
    ModelVersion bound = VersionAt(name);
    if (!has_pins || bound.number == 0) versions.push_back(std::move(bound));
  }
  if (has_pins) std::ranges::copy(pins->second, std::back_inserter(versions));
}

std::string ModelStore::PinnedAsLocked(const std::string& name) const {
  const auto pins = pins_by_name_.find(name);
  return pins == pins_by_name_.end() ? "" : pins->second.back().model->id();
}

void ModelStore::Unbind(const std::string& name, Change& change) {
  const auto bound = ids_by_name_.extract(name);
  if (bound.empty()) return;
  Entry& entry = entries_.at(bound.mapped());
  std::erase(entry.names, name);
  Charge(entry, change);
}

void ModelStore::UnpinUnused(Change& change) {
  std::vector<std::string> pinned;
  for (auto& [id, entry] : entries_) {
    entry.pin.clear();
    if (entry.pinned) pinned.push_back(id);
  }
  for (const auto& [name, pins] : pins_by_name_) {
    for (const ModelVersion& pin : pins) {
      entries_.at(pin.model->id()).pin = PinName(name, pin);
    }
  }
  for (const std::string& id : pinned) {
    const auto found = entries_.find(id);
    Entry& entry = found->second;
    if (!entry.pin.empty()) continue;
    entry.pinned = false;
    if (entry.names.empty()) {
      change.Add(Remove(found), Departure::kDeleted);
    } else {
      Charge(entry, change);
    }
  }
}

absl::Status ModelStore::CheckIsNoVersion(std::string_view field,
                                          std::string_view name) const {
  if (PinAt(name) == nullptr) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      field, " ", Quoted(name), " means a version in --model_dir"));
}

absl::Status ModelStore::CheckNameLocked(const std::string& id,
                                         const std::string& name) const {
  if (name.empty()) return absl::OkStatus();
  QCONV_RETURN_IF_ERROR(CheckModelName("model.name", name));
  QCONV_RETURN_IF_ERROR(CheckIsNoVersion("model.name", name));
  if (const auto bound = ids_by_name_.find(name); bound != ids_by_name_.end()) {
    if (bound->second == id) return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat(
        "model.name ", Quoted(name), " is bound to another model, with the id ",
        bound->second, "; SetModelName moves a name"));
  }
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return absl::OkStatus();
  return CheckNameCount("model.name", name, entry->second.names);
}

}  // namespace qconv
