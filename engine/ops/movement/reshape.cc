#include "engine/ops/movement/reshape.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/movement.h"

namespace qconv {
namespace {

// The row-major order of `shape` is this many planes, which an image
// interleaves.
int64_t PlaneCount(const TensorInfo& info, int64_t elements) {
  const bool planar = info.shape.size() == 4 && ChannelAxis(info) == 1;
  return planar && info.shape[1] != elements ? info.shape[1] : 1;
}

// Reads a matrix column by column.
CopyAxes Transposing(int64_t rows, int64_t columns) {
  return Simplified({{columns, 1}, {rows, columns}}, rows * columns);
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ReshapeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  if (spec.shape.size() >= kMaxRank ||
      std::ranges::any_of(spec.shape, [](int64_t size) { return size < 1; })) {
    return WrongField("reshape.shape", Text(spec.shape), "at most ",
                      kMaxRank - 1, " positive dimensions, without the batch");
  }
  const int64_t elements = Product(spec.shape);
  QCONV_RETURN_IF_ERROR(
      CheckElementCount("reshape.shape: the number of elements", elements));
  const ImageShape image = DimensionsOf(input).image;
  if (IsOpen(image) ? elements % image.channels != 0
                    : elements != ElementCount(image)) {
    return WrongField("reshape.shape", Text(spec.shape),
                      "as many elements as an image of the input, of shape ",
                      Text(input.shape));
  }
  std::vector<int64_t> shape = spec.shape;
  shape.insert(shape.begin(), input.shape.front());
  QCONV_ASSIGN_OR_RETURN(const TensorInfo output,
                         OutputInfo(std::move(shape), spec.layout, "reshape"));

  StridedCopy copy = {.type = input.data_type,
                      .output = DimensionsOf(output).image,
                      .input_elements = elements};
  const int64_t from = PlaneCount(input, elements);
  const int64_t to = PlaneCount(output, elements);
  if (from == to) return Copying(copy, input, output);
  StridedCopy separate = copy;
  separate.axes = Transposing(elements / from, from);
  if (to == 1) return Copying(separate, input, output);
  copy.axes = Transposing(to, elements / to);
  CheckedLayer checked = Copying(copy, input, output);
  if (from != 1) {
    checked.preparations.push_back(
        {.layer = std::move(separate), .output_type = input.data_type});
  }
  return checked;
}

}  // namespace qconv
