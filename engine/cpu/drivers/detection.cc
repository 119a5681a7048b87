#include "engine/cpu/drivers/detection.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

// With the operations of decode_boxes.cl, as libraries differ in the last bit.
double Exponential(double x) {
  if (!(std::abs(x) < 700)) return x < 0 ? 0 : x * HUGE_VAL;
  const double n = std::nearbyint(x * 1.4426950408889634);
  // The first part of ln(2) has so few bits that its product is exact.
  const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  double series = 1;
  for (int term = 14; term > 0; --term)
    series = 1 + series * (r * (1.0 / term));
  return std::ldexp(series, static_cast<int>(n));
}

float ValueOf(const DecodeBoxes::Operand& operand, const uint8_t* data,
              int64_t index) {
  if (operand.type == DataType::kFloat32) return Load<float>(data + index * 4);
  const int code = operand.type == DataType::kInt8
                       ? static_cast<int8_t>(data[index])
                       : data[index];
  return static_cast<float>(code - operand.zero_point) * operand.scale;
}

class DecodeBoxesDriver : public Driver {
 public:
  explicit DecodeBoxesDriver(const DecodeBoxes& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "decode_boxes"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t anchors = geometry.output.width;
    ForEachPixelRange(
        geometry.output, images, team,
        [&](const ImageBuffers& image, Interval boxes) {
          for (int64_t box = boxes.first; box < boxes.end; ++box) {
            const int64_t anchor = box % anchors;
            const int64_t label =
                layer_.per_class
                    ? box / anchors
                    : Load<int32_t>(image.other_inputs[1].data + anchor * 4);
            Store(Decode(geometry, image, anchor, label),
                  image.output.data + box * sizeof(Detection));
          }
        });
  }

 private:
  Detection Decode(const Geometry& geometry, const ImageBuffers& image,
                   int64_t anchor, int64_t label) const {
    const float score = ValueOf(layer_.scores, image.other_inputs[0].data,
                                anchor * geometry.other_inputs[0].channels +
                                    layer_.background_classes + label);
    if (!(score >= layer_.min_score)) return {};
    double codes[4];
    for (int i = 0; i < 4; ++i) {
      codes[i] = ValueOf(layer_.encodings, image.input.data,
                         anchor * geometry.input.channels + i);
      codes[i] /= layer_.divisors[i];
    }
    const float* const prior = &layer_.anchors[4 * anchor];
    const auto y = static_cast<float>(codes[0] * prior[2] + prior[0]);
    const auto x = static_cast<float>(codes[1] * prior[3] + prior[1]);
    const auto down =
        static_cast<float>(0.5 * Exponential(codes[2]) * prior[2]);
    const auto across =
        static_cast<float>(0.5 * Exponential(codes[3]) * prior[3]);
    for (const float edge : {y - down, x - across, y + down, x + across}) {
      if (!std::isfinite(edge)) return {};
    }
    return {
        y - down, x - across, y + down, x + across, static_cast<float>(label),
        score,    1,          0};
  }

  const DecodeBoxes& layer_;
};

// The larger, the better the box. Its low half gives the index back.
uint64_t RankOf(float score, uint32_t index) {
  // The sum turns -0 into 0.
  const auto bits = std::bit_cast<uint32_t>(score + 0.F);
  return uint64_t{bits >> 31 != 0 ? ~bits : bits | 1U << 31} << 32 | ~index;
}

// Takes the boxes from a heap, and compares each only with those that are kept.
class SuppressionDriver : public Driver {
 public:
  explicit SuppressionDriver(const Suppression& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "suppress_boxes"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t lists = geometry.input.height;
    const int64_t boxes = geometry.input.width;
    team.Run(std::ssize(images) * lists, [&](int64_t index, Scratch& scratch) {
      const ImageBuffers& image = images[index / lists];
      if (image.Cancelled()) return;
      const int64_t list = index % lists;
      ThinOut(image.input.data + list * boxes * sizeof(Detection), boxes,
              image.output.data + list * layer_.count * sizeof(Detection),
              scratch);
    });
  }

 private:
  void ThinOut(const uint8_t* input, int64_t boxes, uint8_t* output,
               Scratch& scratch) const {
    const auto box_at = [&](uint32_t index) {
      return Load<Detection>(input + index * sizeof(Detection));
    };
    auto* const ranks = reinterpret_cast<uint64_t*>(scratch.patch.Reserve(
        boxes * 8 + layer_.count * int64_t{sizeof(Detection)}));
    auto* const kept = reinterpret_cast<Detection*>(ranks + boxes);
    uint64_t* end = ranks;
    for (uint32_t i = 0; i < boxes; ++i) {
      if (const Detection box = box_at(i); box.found != 0)
        *end++ = RankOf(box.score, i);
    }
    std::make_heap(ranks, end);
    int64_t count = 0;
    while (end != ranks && count < layer_.count) {
      std::pop_heap(ranks, end);
      const Detection box = box_at(~static_cast<uint32_t>(*--end));
      if (std::none_of(kept, kept + count, [&](const Detection& better) {
            return Hides(better, box);
          }))
        kept[count++] = box;
    }
    for (int64_t i = 0; i < layer_.count; ++i) {
      Detection box = i < count ? kept[i] : Detection{};
      box.count = static_cast<float>(count);
      Store(box, output + i * sizeof(Detection));
    }
  }

  bool Hides(const Detection& a, const Detection& b) const {
    const float a_area = (a.bottom - a.top) * (a.right - a.left);
    const float b_area = (b.bottom - b.top) * (b.right - b.left);
    const float both = Max(Min(a.bottom, b.bottom) - Max(a.top, b.top), 0.F) *
                       Max(Min(a.right, b.right) - Max(a.left, b.left), 0.F);
    return a_area > 0 && b_area > 0 &&
           both / (a_area + b_area - both) > layer_.max_overlap;
  }

  const Suppression& layer_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const DecodeBoxes& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<DecodeBoxesDriver>(layer);
}

std::unique_ptr<Driver> MakeDriver(const Suppression& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<SuppressionDriver>(layer);
}

}  // namespace qconv::cpu
