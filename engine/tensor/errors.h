// The wording of refusals: the field, the value received and the value
// expected.

#ifndef QCONV_ENGINE_TENSOR_ERRORS_H_
#define QCONV_ENGINE_TENSOR_ERRORS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "kernels/layers/types.h"

namespace qconv {

// Values as messages show them. Long lists are cut short.
std::string_view Text(DataType type);
std::string_view Text(Layout layout);
std::string_view Text(BitOrder order);
std::string_view Text(AutoPad auto_pad);
std::string_view Text(PadMode pad_mode);
std::string_view Text(Activation activation);
std::string_view Text(Rounding rounding);
std::string_view Text(Arithmetic arithmetic);
std::string_view Text(Operator op);
std::string_view Text(Coordinates coordinates);
std::string_view Text(Nearest nearest);
std::string Text(float value);
std::string Text(std::span<const float> values);
std::string Text(std::span<const int32_t> values);
std::string Text(std::span<const int64_t> values);

// INVALID_ARGUMENT: "`field` is `received`; expected `expected`".
template <typename... Expected>
absl::Status WrongField(const absl::AlphaNum& field,
                        const absl::AlphaNum& received,
                        const Expected&... expected) {
  return absl::InvalidArgumentError(
      absl::StrCat(field, " is ", received, "; expected ", expected...));
}

// Checks that a list of `count` values has none, one, or one per channel.
absl::Status CheckPerChannelCount(std::string_view field, int64_t count,
                                  int64_t channels);

// RESOURCE_EXHAUSTED if `value`, which may be kSaturated, is above `limit`.
absl::Status CheckLimit(std::string_view what, int64_t value,
                        std::string_view limit_name, int64_t limit);

// `status` with `prefix` before its message, unless it is OK.
absl::Status WithPrefix(std::string_view prefix, const absl::Status& status);

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_ERRORS_H_
