#include "engine/ops/checked_layer.h"

#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/support/quota.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::Status ModelBudget::Reserve(int64_t bytes, std::string_view field) {
  used_bytes_ = SaturatingSum(used_bytes_, bytes);
  QCONV_RETURN_IF_ERROR(
      WithPrefix(field, CheckLimit(": the model's size in bytes", used_bytes_,
                                   "max_model_bytes", limits_.model_bytes)));
  return limits_.memory == nullptr ? absl::OkStatus()
                                   : limits_.memory->Grow(bytes);
}

}  // namespace qconv
