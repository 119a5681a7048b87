#include "engine/model/images.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "base/integers.h"
#include "engine/model/arena.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/tensor/bits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

bool ImagesShareBytes(DataType type, const Dimensions& dimensions) {
  return type == DataType::kBit && dimensions.count > 1 &&
         dimensions.image.elements() % 8 != 0;
}

// A BIT tensor with each image starting on a new byte, in the same bit order.
std::vector<uint8_t> SeparateImages(const TensorView& tensor) {
  const auto [count, image] = DimensionsOf(tensor.info);
  const int64_t bits = image.elements();
  std::vector<uint8_t> images(count * CeilDiv(bits, 8));
  const BitReader reader(tensor.data, tensor.info.bit_order);
  BitWriter writer(images.data(), tensor.info.bit_order);
  for (int64_t n = 0; n < count; ++n) {
    writer.Append(reader, n * bits, (n + 1) * bits);
    writer.EndByte();
  }
  return images;
}

}  // namespace

const uint8_t* Image::Source(const Placement& placement, uint8_t* arena) const {
  if (placement.storage != Placement::Storage::kInput)
    return Destination(placement, arena);
  return inputs[placement.index] + placement.offset;
}

uint8_t* Image::Destination(const Placement& placement, uint8_t* arena) const {
  switch (placement.storage) {
    case Placement::Storage::kOutput:
      return outputs[placement.index] + placement.offset;
    case Placement::Storage::kArena:
      return arena + placement.offset;
    case Placement::Storage::kInput:
    case Placement::Storage::kNone:
      break;
  }
  return nullptr;
}

bool WantsTimes(std::span<const Image> images) {
  return std::ranges::any_of(
      images, [](const Image& image) { return image.times != nullptr; });
}

void RecordTime(std::span<const Image> images, const KernelTime& time) {
  // The images of a request are adjacent.
  const std::vector<KernelTime>* previous = nullptr;
  for (const Image& image : images) {
    if (image.times == nullptr || image.times == previous) continue;
    previous = image.times;
    const auto found = std::ranges::lower_bound(
        *image.times, time.operations.first, {},
        [](const KernelTime& other) { return other.operations.first; });
    if (found == image.times->end() ||
        found->operations.first != time.operations.first) {
      image.times->insert(found, time);
    } else {
      found->time += time.time;
    }
  }
}

RequestImages::RequestImages(const Model& model, const Plan& plan,
                             std::span<const TensorView> inputs,
                             std::span<const std::span<uint8_t>> outputs,
                             const std::atomic<bool>* cancelled,
                             std::vector<KernelTime>* times) {
  CHECK_EQ(inputs.size(), model.inputs.size());
  CHECK_EQ(outputs.size(), model.outputs.size());
  const int64_t batch = inputs.front().info.shape[0];
  inputs_.resize(batch * inputs.size());
  outputs_.resize(batch * outputs.size());

  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& info = inputs[i].info;
    const uint8_t* data = inputs[i].data.data();
    if (ImagesShareBytes(info.data_type, DimensionsOf(info))) {
      data = staged_inputs_.emplace_back(SeparateImages(inputs[i])).data();
    }
    const int64_t image_bytes = plan.image_bytes[model.inputs[i]];
    for (int64_t n = 0; n < batch; ++n) {
      inputs_[n * inputs.size() + i] = data + n * image_bytes;
    }
  }

  for (size_t i = 0; i < outputs.size(); ++i) {
    const int value = model.outputs[i];
    const TensorInfo& info = model.values[value];
    const Dimensions dimensions = {batch, plan.shapes[value]};
    CHECK_EQ(std::ssize(outputs[i]),
             ByteSize(dimensions, info.data_type, info.layout));
    const int64_t image_bytes = plan.image_bytes[value];
    uint8_t* data = outputs[i].data();
    if (ImagesShareBytes(info.data_type, dimensions)) {
      staged_outputs_.push_back({std::vector<uint8_t>(batch * image_bytes),
                                 dimensions.image.elements(), data});
      data = staged_outputs_.back().staged.data();
    }
    for (int64_t n = 0; n < batch; ++n) {
      outputs_[n * outputs.size() + i] = data + n * image_bytes;
    }
  }

  images_.reserve(batch);
  for (int64_t n = 0; n < batch; ++n) {
    images_.push_back({.inputs = &inputs_[n * inputs.size()],
                       .outputs = &outputs_[n * outputs.size()],
                       .index = n,
                       .cancelled = cancelled,
                       .times = times});
  }
}

int64_t RequestImages::SizeBytes(const Model& model, const Plan& plan,
                                 int64_t batch) {
  int64_t image_bytes = sizeof(Image);
  for (const auto* values : {&model.inputs, &model.outputs}) {
    for (const int value : *values) {
      image_bytes += sizeof(uint8_t*);
      if (ImagesShareBytes(model.values[value].data_type,
                           {batch, plan.shapes[value]})) {
        image_bytes += plan.image_bytes[value];
      }
    }
  }
  return batch * image_bytes;
}

void RequestImages::Finish() {
  for (const auto& [staged, image_bits, destination] : staged_outputs_) {
    const BitReader reader(staged, BitOrder::kLsbFirst);
    BitWriter writer(destination, BitOrder::kLsbFirst);
    for (const Image& image : images_) {
      const int64_t first = image.index * RoundUp(image_bits, 8);
      writer.Append(reader, first, first + image_bits);
    }
    writer.EndByte();
  }
}

}  // namespace qconv
