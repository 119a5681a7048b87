#include "engine/opencl/execution/random_inputs.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <random>
#include <utility>
#include <variant>

#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/model/model.h"
#include "engine/ops/operators.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/tolerance.h"
#include "kernels/opencl/variant.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/reference.h"

namespace qconv::opencl {
namespace {

// Of one image: some tens of milliseconds of the reference for two.
constexpr int64_t kSelfCheckMultiplyAdds = 12'000'000;
constexpr int64_t kMaxSelfCheckElements = 1 << 24;
// Two outputs of 9 x 10 pixels end in the middle of a second tile of 128.
constexpr int kSelfCheckSide = 9;
// Later windows shrink an image, and their kernels have several bands and
// strips only in a larger one.
constexpr int kBlockSelfCheckSide = 39;

// Whether the side of `layer` that `direction` names is in a client's layout.
bool FacesClient(const Layer& layer, Relayout::Direction direction) {
  const auto* relayout = std::get_if<Relayout>(&layer);
  return relayout != nullptr && relayout->direction == direction;
}

int64_t BytesOnSide(const Layer& layer, Relayout::Direction side, DataType type,
                    const ImageShape& image) {
  return FacesClient(layer, side)
             ? ByteSize({1, image}, type, std::get<Relayout>(layer).layout)
             : ImageBytes(type, image);
}

void Randomize(DataType type, std::span<uint8_t> bytes, std::mt19937_64& rng) {
  if (IsFloat(type)) {
    std::uniform_real_distribution<float> value(-4, 4);
    for (int64_t i = 0; i < std::ssize(bytes) / ElementBytes(type); ++i) {
      reference::StoreFloat(type, value(rng), bytes.data(), i);
    }
    return;
  }
  uint64_t word = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    word = i % 8 == 0 ? rng() : word >> 8;
    bytes[i] = static_cast<uint8_t>(word);
  }
}

void ClearSpareBits(int64_t channels, std::span<uint8_t> bytes) {
  if (channels % 32 == 0) return;
  const int64_t words = CeilDiv(channels, 32);
  for (int64_t last = words - 1; last < std::ssize(bytes) / 4; last += words) {
    const auto word = reference::Load<uint32_t>(bytes.data(), last);
    reference::Store(word & ((1U << channels % 32) - 1), bytes.data(), last);
  }
}

// The least input side that gives at least `output`.
int64_t InputSide(const WindowAxis& axis, AutoPad auto_pad, int64_t output) {
  const int64_t last_start = (output - 1) * axis.stride;
  if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower)
    return last_start + 1;
  return std::max<int64_t>(
      last_start + axis.span() - axis.pad_before - axis.pad_after, 1);
}

// How many output pixels of an image the reference has time for.
int64_t AffordablePixels(const ConvShape& shape) {
  return std::max<int64_t>(
      kSelfCheckMultiplyAdds / (shape.depth() * shape.output_channels()), 1);
}

bool IsSmall(const ImageShape& image) {
  return SaturatingProduct({image.height, image.width, image.channels}) <=
         kMaxSelfCheckElements;
}

int64_t OutputBytes(const Model& model, const Operation& operation,
                    const Geometry& geometry) {
  return BytesOnSide(operation.layer, Relayout::Direction::kToClient,
                     model.values[operation.output].data_type, geometry.output);
}

// The geometries of `task` if each of its operations' inputs has the height and
// the width of its first, which for the first operation is `input`.
absl::StatusOr<std::vector<Geometry>> GeometriesFrom(const Task& task,
                                                     ImageShape input) {
  std::vector<Geometry> geometries;
  for (const Operation& operation : task.operations()) {
    std::vector<ImageShape> shapes;
    for (const int value : operation.inputs) {
      input.channels = DimensionsOf(task.model().values[value]).image.channels;
      shapes.push_back(input);
    }
    QCONV_ASSIGN_OR_RETURN(geometries.emplace_back(),
                           LayerGeometry(operation.layer, shapes));
    input = geometries.back().output;
  }
  return geometries;
}

// Whether the operations after the first keep each pixel in its place.
bool KeepsPixels(const Task& task) {
  return std::ranges::all_of(task.Followers(), [](const Follower& follower) {
    return std::holds_alternative<Elementwise>(*follower.layer) ||
           std::holds_alternative<Lookup>(*follower.layer);
  });
}

// A full bias or wide padding may force a large output. Its first pixels then
// stand for it, if the task KeepsPixels.
std::vector<Geometry> AffordablePart(const Task& task,
                                     std::vector<Geometry> geometries) {
  const ConvShape* const shape = ConvShapeOf(task.first().layer);
  if (shape == nullptr || !KeepsPixels(task)) return geometries;
  const int64_t pixels = std::max<int64_t>(AffordablePixels(*shape), 6);
  ImageShape part = geometries.front().output;
  part.width = std::min(part.width, pixels);
  part.height = std::min(part.height, pixels / part.width);
  geometries.front().output = part;
  for (Geometry& geometry : std::span(geometries).subspan(1)) {
    geometry.input = geometry.output = part;
    std::ranges::fill(geometry.other_inputs, part);
  }
  return geometries;
}

}  // namespace

RandomInputs::RandomInputs(const Task& task,
                           std::span<const Geometry> geometries, int64_t batch)
    : task_(task),
      geometries_(geometries.begin(), geometries.end()),
      batch_(batch) {
  constexpr auto kFromClient = Relayout::Direction::kFromClient;
  std::mt19937_64
      rng;  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  for (size_t i = 0; i < geometries.size(); ++i) {
    const Operation& operation = task.operations()[i];
    if (task.Writes(operation.output)) {
      output_bytes_.push_back(
          batch * OutputBytes(task.model(), operation, geometries[i]));
    }
    for (size_t k = 0; k < operation.inputs.size(); ++k) {
      const int value = operation.inputs[k];
      if (i > 0 && value == task.operations()[i - 1].output) continue;
      const ImageShape& image =
          k == 0 ? geometries[i].input : geometries[i].other_inputs[k - 1];
      const DataType type = task.model().values[value].data_type;
      std::vector<uint8_t>& bytes = tensors_.emplace_back(
          batch * BytesOnSide(operation.layer, kFromClient, type, image));
      Randomize(type, bytes, rng);
      if (type == DataType::kBit && !FacesClient(operation.layer, kFromClient))
        ClearSpareBits(image.channels, bytes);
    }
  }
  const int64_t bias_images = FullBiasOf(task.first().layer).count;
  for (int64_t n = 0; n < batch; ++n) {
    indices_.push_back(
        static_cast<int32_t>(bias_images > 0 ? n % bias_images : n));
  }
}

absl::StatusOr<RandomInputs> RandomInputs::ForSelfCheck(const Task& task) {
  const ConvShape* const shape = ConvShapeOf(task.first().layer);
  const FullBiasSize bias = FullBiasOf(task.first().layer);
  const int most = KeepsPixels(task) ? kSelfCheckSide : kBlockSelfCheckSide;
  for (int side = most; side > 0; side -= side > kSelfCheckSide ? 10 : 1) {
    ImageShape input = {side, side + 1};
    if (shape != nullptr) {
      // A block's later window needs more than the smallest sides.
      if (side > (KeepsPixels(task) ? 2 : 5) &&
          input.pixels() > AffordablePixels(*shape))
        continue;
      const ImageShape output = bias.count > 0 ? bias.shape : input;
      input.height = InputSide(shape->y, shape->auto_pad, output.height);
      input.width = InputSide(shape->x, shape->auto_pad, output.width);
    }
    const absl::StatusOr<std::vector<Geometry>> geometries =
        GeometriesFrom(task, input);
    if (geometries.ok() &&
        std::ranges::all_of(*geometries, [](const Geometry& geometry) {
          return IsSmall(geometry.input) && IsSmall(geometry.output);
        })) {
      return RandomInputs(task, *geometries, /*batch=*/2);
    }
  }
  return absl::FailedPreconditionError(
      "the layer takes no input that is small enough for a self-check");
}

absl::Status RandomInputs::Compare(std::span<const uint8_t> expected,
                                   std::span<const uint8_t> output) const {
  const DataType type = task_.model().values[task_.output()].data_type;
  const absl::Status status = CompareElements(
      type, expected, output,
      HasTolerance(task_.first().layer) ? ToleranceOf(type) : 0);
  return status.ok() ? status : absl::InternalError(status.message());
}

absl::Status RandomInputs::CompareWithReference(
    std::span<const uint8_t> output) const {
  const std::vector<Geometry> part = AffordablePart(task_, geometries_);
  for (int64_t n = 0; n < batch_; ++n) {
    auto tensor = tensors_.begin();
    std::vector<uint8_t> result;
    std::span<const uint8_t> rest = output;
    auto bytes = output_bytes_.begin();
    for (size_t i = 0; i < part.size(); ++i) {
      const Operation& operation = task_.operations()[i];
      std::vector<const uint8_t*> sources;
      for (const int value : operation.inputs) {
        if (i > 0 && value == task_.operations()[i - 1].output) {
          sources.push_back(result.data());
        } else {
          sources.push_back(tensor->data() +
                            n * (std::ssize(*tensor) / batch_));
          ++tensor;
        }
      }
      std::vector<uint8_t> next(OutputBytes(task_.model(), operation, part[i]));
      reference::Run(operation.layer, part[i], sources, next.data(),
                     indices_[n]);
      result = std::move(next);
      if (!task_.Writes(operation.output)) continue;
      QCONV_RETURN_IF_ERROR(
          Compare(result, rest.subspan(n * (*bytes / batch_), result.size())));
      rest = rest.subspan(*bytes++);
    }
  }
  return absl::OkStatus();
}

}  // namespace qconv::opencl
