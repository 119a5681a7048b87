// Tells "busy" from "too big". Both are RESOURCE_EXHAUSTED.

#ifndef QCONV_ENGINE_SUPPORT_OVERLOAD_H_
#define QCONV_ENGINE_SUPPORT_OVERLOAD_H_

#include <new>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace qconv {

inline constexpr std::string_view kOverloadPayload = "qconv/overload";

// For a request that may succeed later as it is.
inline absl::Status OverloadError(std::string_view cause) {
  absl::Status status = absl::ResourceExhaustedError(
      absl::StrCat("the server is overloaded: ", cause));
  status.SetPayload(kOverloadPayload, absl::Cord());
  return status;
}

inline bool IsOverload(const absl::Status& status) {
  return status.GetPayload(kOverloadPayload).has_value();
}

// Returns what `work` does, which is a Status or a StatusOr. If memory runs
// out, that fails as overload and the process goes on.
template <typename Work>
std::invoke_result_t<Work> UnlessOutOfMemory(Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return OverloadError("it is out of memory");
  }
}

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_OVERLOAD_H_
