#include "server/shared_memory/shared_memory.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/support/overload.h"
#include "engine/tensor/errors.h"
#include "server/shared_memory/folder.h"

namespace qconv::server {
namespace {

constexpr std::chrono::seconds kSweepPeriod{1};
constexpr size_t kMaxRegionNameBytes = 255;

// Checks that `spec` lies within the `size_bytes` of what it names.
absl::Status CheckRange(const RangeSpec& spec, const RangeFields& fields,
                        int64_t size_bytes) {
  if (spec.offset < 0 || spec.offset >= size_bytes) {
    return WrongField(fields.offset, spec.offset, "0 to ", size_bytes - 1,
                      ", within ", Quoted(spec.name));
  }
  if (spec.size_bytes < 1 || spec.size_bytes > size_bytes - spec.offset) {
    return WrongField(fields.size_bytes, spec.size_bytes, "1 to ",
                      size_bytes - spec.offset, ", which is what ",
                      Quoted(spec.name), " has from offset ", spec.offset);
  }
  return absl::OkStatus();
}

bool IsIdle(const std::shared_ptr<const Mapping>& mapping) {
  return mapping.use_count() == 1;
}

}  // namespace

absl::Status SharedMemory::Start(std::string_view address) {
  if (!enabled()) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  QCONV_ASSIGN_OR_RETURN(users_, LocalUsers::Create(address));
  sweeper_ = std::jthread([this](const std::stop_token& stop) { Sweep(stop); });
  return absl::OkStatus();
}

absl::StatusOr<SharedRange> SharedMemory::FindByKey(const CallRecord& call,
                                                    const RangeSpec& spec,
                                                    const RangeFields& fields) {
  QCONV_ASSIGN_OR_RETURN(const uid_t user, UserOf(call));
  QCONV_ASSIGN_OR_RETURN(SharedObject object,
                         SharedObject::Find(spec.name, user, fields.name));
  QCONV_RETURN_IF_ERROR(CheckRange(spec, fields, object.size_bytes));
  Mappings dropped;
  const std::lock_guard lock(mutex_);
  QCONV_ASSIGN_OR_RETURN(auto mapping,
                         Map(std::move(object), fields.name, dropped));
  return SharedRange{std::move(mapping), spec.offset, spec.size_bytes};
}

absl::StatusOr<SharedRange> SharedMemory::FindByName(
    const CallRecord& call, const RangeSpec& spec, const RangeFields& fields) {
  QCONV_ASSIGN_OR_RETURN(const uid_t user, UserOf(call));
  const std::lock_guard lock(mutex_);
  const auto found = regions_.find({user, std::string(spec.name)});
  if (found == regions_.end()) {
    return WrongField(fields.name, Quoted(spec.name), "a registered region");
  }
  const SharedRange& whole = found->second.range;
  QCONV_RETURN_IF_ERROR(CheckRange(spec, fields, whole.size_bytes));
  return SharedRange{whole.mapping, whole.offset + spec.offset,
                     spec.size_bytes};
}

absl::Status SharedMemory::Register(const CallRecord& call,
                                    const std::string& name,
                                    const RangeSpec& spec,
                                    const RangeFields& fields) {
  QCONV_ASSIGN_OR_RETURN(const uid_t user, UserOf(call));
  if (name.empty() || name.size() > kMaxRegionNameBytes) {
    return WrongField("name", Quoted(name), "1 to ", kMaxRegionNameBytes,
                      " bytes");
  }
  QCONV_ASSIGN_OR_RETURN(SharedRange range, FindByKey(call, spec, fields));
  const std::lock_guard lock(mutex_);
  if (const auto old = regions_.find({user, name}); old != regions_.end()) {
    if (!old->second.range.mapping->Removed()) {
      return absl::AlreadyExistsError(absl::StrCat(
          "name is ", Quoted(name), "; expected one that is not registered"));
    }
    regions_.erase(old);
  }
  if (std::ssize(regions_) >= options_.max_regions) ForgetAbandonedRegions();
  QCONV_RETURN_IF_ERROR(
      CheckLimit("the number of registered regions", std::ssize(regions_) + 1,
                 "max_shared_memory_regions", options_.max_regions));
  regions_[{user, name}] = {name, std::string(spec.name), std::move(range)};
  return absl::OkStatus();
}

absl::Status SharedMemory::Unregister(const CallRecord& call,
                                      const std::string& name) {
  // Clients clear their regions at start, whether or not they will use any.
  if (!enabled()) return absl::OkStatus();
  QCONV_ASSIGN_OR_RETURN(const uid_t user, UserOf(call));
  const std::lock_guard lock(mutex_);
  std::erase_if(regions_, [&](const auto& entry) {
    return entry.first.first == user &&
           (name.empty() || entry.first.second == name);
  });
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Region>> SharedMemory::List(
    const CallRecord& call, const std::string& name) {
  QCONV_ASSIGN_OR_RETURN(const uid_t user, UserOf(call));
  std::vector<Region> found;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, region] : regions_) {
    if (key.first == user && (name.empty() || region.name == name)) {
      found.push_back(region);
    }
  }
  if (found.empty() && !name.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no region is registered as ", Quoted(name)));
  }
  return found;
}

absl::StatusOr<uid_t> SharedMemory::UserOf(const CallRecord& call) {
  if (!enabled()) {
    return absl::FailedPreconditionError(
        "shared memory is off; start the server with --shared_memory");
  }
  // Only the gRPC port can tell which user is calling.
  if (call.over_http()) {
    return absl::FailedPreconditionError("shared memory needs gRPC, not HTTP");
  }
  return call.LocalUser([this](std::string_view peer) -> absl::StatusOr<uid_t> {
    std::unique_lock lock(mutex_);
    LocalUsers* const users = users_.get();
    lock.unlock();
    if (users == nullptr)
      return absl::UnavailableError("the server is starting");
    return users->Find(peer);
  });
}

absl::StatusOr<std::shared_ptr<const Mapping>> SharedMemory::Map(
    SharedObject object, std::string_view field, Mappings& dropped) {
  const auto found = std::ranges::find_if(mappings_, [&](const auto& mapping) {
    // The inodes first, since they tell objects apart soonest.
    return mapping->object().inode == object.inode &&
           mapping->object() == object && !mapping->damaged();
  });
  if (found != mappings_.end()) {
    mappings_.splice(mappings_.begin(), mappings_, found);
    return mappings_.front();
  }
  QCONV_RETURN_IF_ERROR(CheckLimit(absl::StrCat(field, ": the object's size"),
                                   object.size_bytes, "max_shared_memory_bytes",
                                   options_.max_bytes));
  if (!MakeRoom(object.size_bytes, dropped)) {
    ForgetAbandonedRegions();
    if (!MakeRoom(object.size_bytes, dropped)) {
      // The words "shared memory" have clients send the run by messages.
      return OverloadError(absl::StrCat("its limit is ", options_.max_regions,
                                        " shared memory objects of ",
                                        options_.max_bytes, " bytes in all"));
    }
  }
  QCONV_ASSIGN_OR_RETURN(std::unique_ptr<Mapping> mapping,
                         Mapping::Open(std::move(object), field));
  return mappings_.emplace_front(std::move(mapping));
}

bool SharedMemory::MakeRoom(int64_t size_bytes, Mappings& dropped) {
  for (const auto& mapping : mappings_) {
    size_bytes += mapping->object().size_bytes;
  }
  auto kept = mappings_.end();
  while (size_bytes > options_.max_bytes ||
         std::ssize(mappings_) >= options_.max_regions) {
    if (kept == mappings_.begin()) return false;
    const auto oldest = std::prev(kept);
    if (IsIdle(*oldest)) {
      size_bytes -= (*oldest)->object().size_bytes;
      dropped.splice(dropped.end(), mappings_, oldest);
    } else {
      kept = oldest;
    }
  }
  return true;
}

void SharedMemory::ForgetAbandonedRegions() {
  std::erase_if(regions_, [](const auto& entry) {
    return entry.second.range.mapping->Removed();
  });
}

void SharedMemory::Sweep(const std::stop_token& stop) {
  const auto unmap_useless = [this] {
    Mappings dropped;
    const std::lock_guard lock(mutex_);
    for (auto next = mappings_.begin(); next != mappings_.end();) {
      const auto entry = next++;
      if (IsIdle(*entry) && ((*entry)->damaged() || (*entry)->Removed())) {
        dropped.splice(dropped.end(), mappings_, entry);
      }
    }
  };
  std::condition_variable_any never;
  while (!stop.stop_requested()) {
    RemoveAbandonedObjects();
    unmap_useless();
    std::unique_lock lock(mutex_);
    never.wait_for(lock, stop, kSweepPeriod, [] { return false; });
  }
}

}  // namespace qconv::server
