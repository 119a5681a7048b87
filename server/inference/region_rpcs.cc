// The RPCs of the Open Inference Protocol that register shared memory.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/integers.h"
#include "base/status_macros.h"
#include "inference/inference.pb.h"
#include "server/inference/inference_service.h"
#include "server/transport/requests.h"

namespace qconv::server {
namespace {

int64_t Saturated(uint64_t value) {
  return static_cast<int64_t>(std::min<uint64_t>(value, kSaturated));
}

Reply Register(SharedMemory& shared_memory, const CallRecord& call,
               const inference::SystemSharedMemoryRegisterRequest& request) {
  QCONV_RETURN_IF_ERROR(
      shared_memory.Register(call, request.name(),
                             {request.key(), Saturated(request.offset()),
                              Saturated(request.byte_size())},
                             {"key", "offset", "byte_size"}));
  return WireMessage(inference::SystemSharedMemoryRegisterResponse());
}

Reply Unregister(
    SharedMemory& shared_memory, const CallRecord& call,
    const inference::SystemSharedMemoryUnregisterRequest& request) {
  QCONV_RETURN_IF_ERROR(shared_memory.Unregister(call, request.name()));
  return WireMessage(inference::SystemSharedMemoryUnregisterResponse());
}

Reply List(SharedMemory& shared_memory, const CallRecord& call,
           const inference::SystemSharedMemoryStatusRequest& request) {
  QCONV_ASSIGN_OR_RETURN(const std::vector<Region> regions,
                         shared_memory.List(call, request.name()));
  inference::SystemSharedMemoryStatusResponse response;
  for (const Region& region : regions) {
    auto& entry = (*response.mutable_regions())[region.name];
    entry.set_name(region.name);
    entry.set_key(region.key);
    entry.set_offset(region.range.offset);
    entry.set_byte_size(region.range.size_bytes);
  }
  return WireMessage(response);
}

template <typename Request>
Handler RegionHandler(SharedMemory& shared_memory,
                      Reply (*answer)(SharedMemory&, const CallRecord&,
                                      const Request&)) {
  return ParsingHandler<Request>(
      [&shared_memory, answer](PendingRequest& pending, const auto& request) {
        pending.Finish(answer(shared_memory, pending.record(), *request));
      });
}

}  // namespace

void AddRegionRpcs(SharedMemory& shared_memory, Transport& transport) {
  transport.AddUnary(InferenceMethod("SystemSharedMemoryRegister"),
                     RegionHandler(shared_memory, Register));
  transport.AddUnary(InferenceMethod("SystemSharedMemoryUnregister"),
                     RegionHandler(shared_memory, Unregister));
  transport.AddUnary(InferenceMethod("SystemSharedMemoryStatus"),
                     RegionHandler(shared_memory, List));
}

}  // namespace qconv::server
