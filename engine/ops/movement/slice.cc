#include "engine/ops/movement/slice.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/rearrange.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"

namespace qconv {
namespace {

absl::Status CheckSliceAxis(size_t index, int64_t start, int64_t size,
                            int64_t step, int64_t length) {
  const auto field = [&](std::string_view name) {
    return absl::StrCat("slice.", name, "[", index, "]");
  };
  if (start < 0 || start >= length) {
    return WrongField(field("starts"), start, "0 to ", length - 1);
  }
  if (step == 0) return WrongField(field("steps"), step, "any other value");
  const int64_t most = 1 + (step > 0 ? length - 1 - start : -start) / step;
  if (size >= 1 && size <= most) return absl::OkStatus();
  return WrongField(field("sizes"), size, "1 to ", most, " on an axis of ",
                    length, ", from ", start, " in steps of ", step);
}

absl::StatusOr<CheckedLayer> CheckByEnds(const SliceSpec& spec,
                                         const std::vector<int64_t>& steps,
                                         const TensorInfo& input) {
  if (!spec.sizes.empty()) {
    return WrongField("slice.sizes", Text(spec.sizes), "none with slice.ends");
  }
  if (steps.size() != 2 && steps.size() != 3) {
    return WrongField("input.shape", Text(input.shape),
                      "3 or 4 dimensions with slice.ends");
  }
  OpenCopy layer = {.type = input.data_type};
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (steps[i] == 0) {
      return WrongField(absl::StrCat("slice.steps[", i, "]"), 0,
                        "any other value");
    }
    // A step beyond any side is as good as a larger one.
    layer.cuts[CopiedAxis(input, i + 1)] = {
        spec.starts[i], spec.ends[i],
        std::clamp(steps[i], -kMaxImageSide, kMaxImageSide)};
  }
  return CopyingAtAnySize(std::move(layer), input, input);
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const SliceSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  const size_t count = input.shape.size() - 1;
  const std::vector<int64_t> steps =
      spec.steps.empty() ? std::vector<int64_t>(count, 1) : spec.steps;
  for (const auto& [field, values] :
       {std::pair("slice.starts", &spec.starts),
        spec.ends.empty() ? std::pair("slice.sizes", &spec.sizes)
                          : std::pair("slice.ends", &spec.ends),
        std::pair("slice.steps", &steps)}) {
    if (values->size() == count) continue;
    return WrongField(field, Text(*values), count,
                      " values, one for each axis but the batch");
  }
  if (!spec.ends.empty()) return CheckByEnds(spec, steps, input);
  QCONV_ASSIGN_OR_RETURN(std::vector<int64_t> strides,
                         Strides(input, "for a slice without slice.ends"));
  TensorInfo output = input;
  int64_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    QCONV_RETURN_IF_ERROR(CheckSliceAxis(i, spec.starts[i], spec.sizes[i],
                                         steps[i], input.shape[i + 1]));
    output.shape[i + 1] = spec.sizes[i];
    first += spec.starts[i] * strides[i + 1];
    // A step that is never taken may be of any size.
    if (spec.sizes[i] > 1) strides[i + 1] *= steps[i];
  }
  return Gathering(input, output, strides, first);
}

}  // namespace qconv
