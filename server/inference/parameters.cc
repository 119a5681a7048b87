#include "server/inference/parameters.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"

namespace qconv::server {
namespace {

using inference::InferParameter;

// Longer ones would overflow the clock.
constexpr std::chrono::microseconds kMaxTimeout = std::chrono::years(1);

std::string ValueText(const InferParameter& value) {
  switch (value.parameter_choice_case()) {
    case InferParameter::kBoolParam:
      return value.bool_param() ? "true" : "false";
    case InferParameter::kInt64Param:
      return absl::StrCat(value.int64_param());
    case InferParameter::kUint64Param:
      return absl::StrCat(value.uint64_param());
    case InferParameter::kDoubleParam:
      return absl::StrCat("the double ", value.double_param());
    case InferParameter::kStringParam:
      return Quoted(value.string_param());
    case InferParameter::PARAMETER_CHOICE_NOT_SET:
      break;
  }
  return "unset";
}

absl::Status Wrong(std::string_view key, const InferParameter& value,
                   std::string_view expected) {
  return WrongField(absl::StrCat("parameters[", Quoted(key), "]"),
                    ValueText(value), expected);
}

// Clients differ in which of the two integer types they send.
absl::StatusOr<int64_t> ReadCount(std::string_view key,
                                  const InferParameter& value) {
  if (value.has_uint64_param()) {
    return static_cast<int64_t>(
        std::min<uint64_t>(value.uint64_param(), kSaturated));
  }
  if (value.has_int64_param() && value.int64_param() >= 0) {
    return value.int64_param();
  }
  return Wrong(key, value, "an integer, 0 or more");
}

absl::StatusOr<std::string_view> ReadText(std::string_view key,
                                          const InferParameter& value) {
  if (!value.has_string_param()) return Wrong(key, value, "a string");
  return value.string_param();
}

Priority PriorityOf(int64_t level) {
  if (level == 0 || level == kNormalPriorityLevel) return Priority::kNormal;
  return level < kNormalPriorityLevel ? Priority::kHigh : Priority::kLow;
}

// Clients send these unasked. They choose between encodings of HTTP, or concern
// models that reply several times.
bool HasNoEffect(std::string_view key) {
  return key == "binary_data" || key == "binary_data_size" ||
         key == "binary_data_output" ||
         key == "triton_enable_empty_final_response";
}

}  // namespace

absl::StatusOr<RequestParameters> ReadRequestParameters(
    const Parameters& parameters) {
  RequestParameters read;
  for (const auto& [key, value] : parameters) {
    if (key == "priority") {
      QCONV_ASSIGN_OR_RETURN(const int64_t level, ReadCount(key, value));
      read.priority = PriorityOf(level);
    } else if (key == "timeout") {
      QCONV_ASSIGN_OR_RETURN(const int64_t count, ReadCount(key, value));
      read.timeout = std::min(std::chrono::microseconds(count), kMaxTimeout);
    } else if (key == "device") {
      QCONV_ASSIGN_OR_RETURN(read.device, ReadText(key, value));
    } else if (!HasNoEffect(key)) {
      return Wrong(key, value, "only priority, timeout and device");
    }
  }
  return read;
}

absl::StatusOr<std::optional<RangeSpec>> ReadTensorParameters(
    const Parameters& parameters) {
  RangeSpec range;
  bool shared = false;
  for (const auto& [key, value] : parameters) {
    if (key == kRegionParameters.name) {
      QCONV_ASSIGN_OR_RETURN(range.name, ReadText(key, value));
    } else if (key == kRegionParameters.offset) {
      QCONV_ASSIGN_OR_RETURN(range.offset, ReadCount(key, value));
    } else if (key == kRegionParameters.size_bytes) {
      QCONV_ASSIGN_OR_RETURN(range.size_bytes, ReadCount(key, value));
    } else if (key == "classification") {
      if (ReadCount(key, value).value_or(1) == 0) continue;
      return Wrong(key, value,
                   "0: the server returns scores, and has no labels");
    } else if (HasNoEffect(key)) {
      continue;
    } else {
      return Wrong(key, value, "only those of shared memory");
    }
    shared = true;
  }
  return shared ? std::optional(range) : std::nullopt;
}

}  // namespace qconv::server
