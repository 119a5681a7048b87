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

// Stock clients send these unasked.
bool HasNoEffect(std::string_view key, const InferParameter& value) {
  constexpr std::string_view kAlways[] = {
      // They choose between the encodings of HTTP.
      "binary_data", "binary_data_size", "binary_data_output",
      // It concerns models that reply several times.
      "triton_enable_empty_final_response",
      // MLServer's: the Python type that a tensor was, and a copy of the
      // headers.
      "content_type", "headers"};
  if (std::ranges::count(kAlways, key) > 0) return true;
  const bool is_zero = !value.bool_param() && value.int64_param() == 0 &&
                       value.uint64_param() == 0 && value.double_param() == 0 &&
                       value.string_param().empty();
  return is_zero && (key == "sequence_id" || key == "sequence_start" ||
                     key == "sequence_end");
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
    } else if (!HasNoEffect(key, value)) {
      return Wrong(key, value, "only priority, timeout and device");
    }
  }
  return read;
}

absl::StatusOr<TensorParameters> ReadTensorParameters(
    const Parameters& parameters) {
  TensorParameters read;
  const auto range = [&read]() -> RangeSpec& {
    return read.range.has_value() ? *read.range : read.range.emplace();
  };
  for (const auto& [key, value] : parameters) {
    if (key == kRegionParameters.name) {
      QCONV_ASSIGN_OR_RETURN(range().name, ReadText(key, value));
    } else if (key == kRegionParameters.offset) {
      QCONV_ASSIGN_OR_RETURN(range().offset, ReadCount(key, value));
    } else if (key == kRegionParameters.size_bytes) {
      QCONV_ASSIGN_OR_RETURN(range().size_bytes, ReadCount(key, value));
    } else if (key == "classification") {
      QCONV_ASSIGN_OR_RETURN(read.class_count, ReadCount(key, value));
    } else if (!HasNoEffect(key, value)) {
      return Wrong(key, value,
                   "only classification and those of shared memory");
    }
  }
  if (read.class_count > 0 && read.range.has_value()) {
    return WrongField("parameters[\"classification\"]", read.class_count,
                      "0 for a tensor in shared memory");
  }
  return read;
}

}  // namespace qconv::server
