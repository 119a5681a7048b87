#include "engine/ops/checked_layer.h"

#include "base/integers.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::Status ModelBudget::Reserve(int64_t bytes, std::string_view field) {
  used_bytes_ = SaturatingSum(used_bytes_, bytes);
  return WithPrefix(field,
                    CheckLimit(": the model's size in bytes", used_bytes_,
                               "max_model_bytes", limit_bytes_));
}

}  // namespace qconv
