#include "engine/ops/movement/rearrange.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/open_copy.h"

namespace qconv {
namespace {

constexpr int64_t kRest = OpenCopy::Factor::kRest;

absl::Status CheckSplits(const RearrangeSpec& spec, const TensorInfo& input,
                         OpenCopy& layer) {
  const int axes = static_cast<int>(input.shape.size()) - 1;
  if (axes != 2 && axes != 3) {
    return WrongField("input.shape", Text(input.shape),
                      "3 or 4 dimensions for rearrange");
  }
  if (std::ssize(spec.splits) != axes) {
    return WrongField("the number of rearrange.splits", spec.splits.size(),
                      axes, ", one for each axis but the batch");
  }
  for (int i = 0; i < axes; ++i) {
    const std::vector<int64_t>& sizes = spec.splits[i];
    QCONV_RETURN_IF_ERROR(
        CheckLimit("rearrange.splits: the number of factors",
                   std::ssize(layer.factors) + std::ssize(sizes), "factors",
                   StridedCopy::kMaxAxes));
    if (sizes.empty() || std::ranges::count(sizes, kRest) > 1 ||
        std::ranges::count(sizes, 0) > 0 || std::ranges::min(sizes) < kRest) {
      return WrongField(absl::StrCat("rearrange.splits[", i, "].sizes"),
                        Text(sizes), "positive sizes, of which one may be -1");
    }
    for (const int64_t size : sizes)
      layer.factors.push_back({CopiedAxis(input, i + 1), size});
  }
  return absl::OkStatus();
}

absl::Status CheckJoins(const RearrangeSpec& spec, const TensorInfo& output,
                        OpenCopy& layer) {
  std::vector<bool> joined(layer.factors.size());
  for (int i = 0; i < std::ssize(spec.joins); ++i) {
    for (const int32_t factor : spec.joins[i]) {
      if (factor < 0 || factor >= std::ssize(joined) || joined[factor]) {
        return WrongField(absl::StrCat("rearrange.joins[", i, "].factors"),
                          Text(spec.joins[i]), "factors from 0 to ",
                          joined.size() - 1, ", each in one join");
      }
      joined[factor] = true;
      layer.joins[CopiedAxis(output, i + 1)].push_back(factor);
    }
  }
  const auto left = std::find(joined.begin(), joined.end(), false);
  if (left == joined.end()) return absl::OkStatus();
  return WrongField(absl::StrCat("factor ", left - joined.begin()),
                    "in none of rearrange.joins", "it in one");
}

// The size of the factor of `axis` that states none, or 1 if all do.
absl::StatusOr<int64_t> RestOf(const OpenCopy& layer, int axis,
                               const ImageShape& input) {
  const auto& [member, name] = kImageAxes[axis];
  if (input.*member == kAnySize) return kAnySize;
  const int64_t count = PositionsOf(layer.cuts[axis], input.*member).count;
  const std::string field = absl::StrCat("the input's ", name);
  if (count == 0) {
    return WrongField(
        field, input.*member,
        "one of which slice.starts and slice.ends leave something");
  }
  const int64_t stated = StatedProduct(layer, axis);
  const bool has_rest =
      std::ranges::any_of(layer.factors, [&](const OpenCopy::Factor& factor) {
        return factor.axis == axis && factor.size == kRest;
      });
  if (has_rest ? count % stated == 0 : count == stated) return count / stated;
  return WrongField(field, count, has_rest ? "a multiple of " : "", stated,
                    ", as in rearrange.splits");
}

}  // namespace

int CopiedAxis(const TensorInfo& info, int axis) {
  const auto member = ImageAxis(info, axis);
  if (member == &ImageShape::channels) return 2;
  return member == &ImageShape::width ? 1 : 0;
}

absl::StatusOr<CheckedLayer> CopyingAtAnySize(OpenCopy layer,
                                              const TensorInfo& input,
                                              TensorInfo output) {
  const ImageShape image = DimensionsOf(input).image;
  QCONV_ASSIGN_OR_RETURN(const Geometry geometry,
                         GeometryOf(layer, {&image, 1}));
  if (geometry.output.channels == kAnySize) {
    return WrongField("the output's channel count", "open",
                      "one that rearrange.joins makes of fixed factors");
  }
  if (output.shape.size() == 3) {
    output.shape = {input.shape[0], geometry.output.width,
                    geometry.output.channels};
  }
  if (!IsOpen(image)) {
    QCONV_RETURN_IF_ERROR(
        CheckElementCount("the number of elements in an image of the input",
                          ElementCount(image)));
    return Copying(AtSize(layer, geometry), input, output);
  }
  CheckedLayer checked = Moving(std::move(layer), input);
  checked.output_shape = std::move(output.shape);
  checked.output_layout = output.layout;
  return checked;
}

absl::StatusOr<CheckedLayer> Check(const RearrangeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  OpenCopy layer = {.type = input.data_type, .factors = {}, .joins = {}};
  QCONV_RETURN_IF_ERROR(CheckSplits(spec, input, layer));
  if (spec.joins.size() != 2 && spec.joins.size() != 3) {
    return WrongField("the number of rearrange.joins", spec.joins.size(),
                      "2 or 3");
  }
  QCONV_ASSIGN_OR_RETURN(
      TensorInfo output,
      OutputInfo(std::vector<int64_t>(spec.joins.size() + 1, 1), spec.layout,
                 "rearrange"));
  QCONV_RETURN_IF_ERROR(CheckJoins(spec, output, layer));
  return CopyingAtAnySize(std::move(layer), input, std::move(output));
}

absl::StatusOr<Geometry> GeometryOf(const OpenCopy& layer, InputShapes inputs) {
  std::array<int64_t, 3> rests = {};
  for (int axis = 0; axis < 3; ++axis) {
    QCONV_ASSIGN_OR_RETURN(rests[axis], RestOf(layer, axis, inputs.front()));
  }
  ImageShape output;
  for (int axis = 0; axis < 3; ++axis) {
    int64_t& product = output.*kImageAxes[axis].first;
    for (const int index : layer.joins[axis]) {
      const OpenCopy::Factor& factor = layer.factors[index];
      const int64_t size =
          factor.size == kRest ? rests[factor.axis] : factor.size;
      product = product == kAnySize || size == kAnySize
                    ? kAnySize
                    : SaturatingProduct({product, size});
    }
  }
  return Limited(inputs.front(), output);
}

int64_t WorkOf(const OpenCopy& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
