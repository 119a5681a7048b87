// The shared memory that clients have named, behind both protocols.
//
// A run names an object by its key, or a region that was registered under a
// name. Either way the object is mapped once and kept, and a caller reaches
// only the objects and regions of their own user.

#ifndef QCONV_SERVER_SHARED_MEMORY_SHARED_MEMORY_H_
#define QCONV_SERVER_SHARED_MEMORY_SHARED_MEMORY_H_

#include <sys/types.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/monitoring/call_record.h"
#include "server/shared_memory/local_users.h"
#include "server/shared_memory/mapping.h"
#include "server/shared_memory/options.h"

namespace qconv::server {

// Some bytes, as a request states them.
struct RangeSpec {
  // An object's key or a region's name.
  std::string_view name;
  int64_t offset = 0;
  int64_t size_bytes = 0;
};

// What errors call the fields of a RangeSpec.
struct RangeFields {
  std::string_view name;
  std::string_view offset;
  std::string_view size_bytes;
};

struct Region {
  std::string name;
  std::string key;
  SharedRange range;
};

// Thread-safe. Every method but Start is for the user who made `call`.
class SharedMemory {
 public:
  explicit SharedMemory(const SharedMemoryOptions& options)
      : options_(options) {}

  bool enabled() const { return options_.enabled; }

  // Call it once, when the server listens on `address`.
  absl::Status Start(std::string_view address);

  // Bytes of whichever object has the key now.
  absl::StatusOr<SharedRange> FindByKey(const CallRecord& call,
                                        const RangeSpec& spec,
                                        const RangeFields& fields);

  // Bytes of a registered region, which outlasts its key.
  absl::StatusOr<SharedRange> FindByName(const CallRecord& call,
                                         const RangeSpec& spec,
                                         const RangeFields& fields);

  absl::Status Register(const CallRecord& call, const std::string& name,
                        const RangeSpec& spec, const RangeFields& fields);

  // For these two an empty name means every region. Runs that have begun keep
  // their memory.
  absl::Status Unregister(const CallRecord& call, const std::string& name);
  absl::StatusOr<std::vector<Region>> List(const CallRecord& call,
                                           const std::string& name);

 private:
  // An entry that nothing else points to is idle.
  using Mappings = std::list<std::shared_ptr<const Mapping>>;

  absl::StatusOr<uid_t> UserOf(const CallRecord& call);

  // These need `mutex_`. What leaves goes to `dropped`, to be unmapped without
  // it.
  absl::StatusOr<std::shared_ptr<const Mapping>> Map(SharedObject object,
                                                     std::string_view field,
                                                     Mappings& dropped);
  bool MakeRoom(int64_t size_bytes, Mappings& dropped);
  // Those whose object was removed, as when their client has gone.
  void ForgetAbandonedRegions();

  // Gives back the memory of removed objects.
  void Sweep(const std::stop_token& stop);

  const SharedMemoryOptions options_;
  std::mutex mutex_;
  // Null until Start.
  std::unique_ptr<LocalUsers> users_;
  // Every mapping that exists, the most recently used first.
  Mappings mappings_;
  std::map<std::pair<uid_t, std::string>, Region> regions_;
  std::jthread sweeper_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_SHARED_MEMORY_SHARED_MEMORY_H_
