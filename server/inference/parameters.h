// The parameters of an inference request and of its tensors. One that is not
// known is refused, since it may ask for another result.

#ifndef QCONV_SERVER_INFERENCE_PARAMETERS_H_
#define QCONV_SERVER_INFERENCE_PARAMETERS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/support/priority.h"
#include "inference/inference.pb.h"
#include "server/shared_memory/shared_memory.h"

namespace qconv::server {

using Parameters =
    google::protobuf::Map<std::string, inference::InferParameter>;

// The protocol numbers priorities from 1, the highest.
inline constexpr int kNormalPriorityLevel = 2;
inline constexpr int kPriorityLevels = 3;

inline constexpr RangeFields kRegionParameters = {
    "shared_memory_region", "shared_memory_offset", "shared_memory_byte_size"};

struct RequestParameters {
  Priority priority = Priority::kNormal;
  // From its arrival to its start. Zero is no limit.
  std::chrono::microseconds timeout{0};
  std::string_view device;
};

// The results borrow from `parameters`.
absl::StatusOr<RequestParameters> ReadRequestParameters(
    const Parameters& parameters);

struct TensorParameters {
  // Where it is, if in shared memory.
  std::optional<RangeSpec> range;
  // How many of an output's largest elements to return in its place, or 0.
  int64_t class_count = 0;
};

absl::StatusOr<TensorParameters> ReadTensorParameters(
    const Parameters& parameters);

}  // namespace qconv::server

#endif  // QCONV_SERVER_INFERENCE_PARAMETERS_H_
