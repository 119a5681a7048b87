#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/algebra.h"
#include "kernels/layers/moderate_floats.h"
#include "kernels/opencl/nvidia/gemm/gemm_lowering.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

// The most taps of `axis` that miss the image on one side and need correcting.
int Edge(const BinaryConv& layer, const WindowAxis& axis) {
  if (layer.pad_value != 0) return 0;
  const int64_t missing =
      CeilDiv(MostPadding(axis, layer.shape.auto_pad), axis.dilation);
  return static_cast<int>(std::min<int64_t>(missing, axis.taps));
}

int64_t ClassCount(const BinaryConv& layer) {
  const int64_t one_corner = int64_t{Edge(layer, layer.shape.y) + 1} *
                             (Edge(layer, layer.shape.x) + 1);
  return one_corner * one_corner;
}

bool TakesOutput(const BinaryConv& layer) {
  if (!Is8Bit(layer.output_type))
    return layer.output_type != DataType::kFloat16;
  return IsModerateScale(layer.output_scale) &&
         std::ranges::all_of(layer.scales, IsModerate) &&
         std::ranges::all_of(layer.offsets, IsModerate);
}

// Of the 8-bit inputs, counted from the lowest.
int LeastPositive(const Binarize& layer) {
  return layer.zero_point - Lowest(layer.input_type) +
         (layer.zero_is_positive ? 0 : 1);
}

class BinaryGemm : public GemmLowering {
 public:
  BinaryGemm(const BinaryConv& layer, Instruction instruction,
             const DeviceTraits& device)
      : GemmLowering(layer.shape, DataType::kBit,
                     {.type = layer.output_type, .input_sums = true},
                     instruction, device),
        layer_(layer),
        edge_y_(Edge(layer, shape_.y)),
        edge_x_(Edge(layer, shape_.x)) {}

  // After a shortcut it also takes the signs for the next binary layer.
  int Claim(std::span<const Follower> followers) override {
    const int claimed = GemmLowering::Claim(followers);
    followers = followers.subspan(claimed);
    if (!joined_.pair || followers.empty() || !followers[0].keeps_input ||
        shape_.output_channels() % 32 != 0 ||
        shape_.output_channels() != layout_.channels)
      return claimed;
    const auto* const signs = std::get_if<Binarize>(followers[0].layer);
    if (signs == nullptr || LeastPositive(*signs) == 0) return claimed;
    signs_ = signs;
    return claimed + 1;
  }

  std::string KernelName(int tile) const override {
    return GemmLowering::KernelName(tile) + (signs_ == nullptr ? "" : "+signs");
  }

  int64_t constant_bytes() const override {
    return packed_bytes() + table_entries() * 4;
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    return {
        PackWeights([&](int channel, int64_t tap, std::span<uint8_t> bytes) {
          for (int word = 0; word < layer_.words_per_tap(); ++word) {
            const uint32_t bits =
                channel < 0 ? InputMask(layer_, word)
                            : OrientedWeights(layer_, channel, tap, word);
            std::memcpy(&bytes[word * 4], &bits, 4);
          }
        }),
        joined_.AfterTables(Tables())};
  }

 private:
  int64_t table_entries() const {
    return (2 + ClassCount(layer_)) * layout_.channels + 4;
  }

  bool OnImage(int pixel_class, int64_t tap) const {
    const auto on_axis = [](int64_t index, int taps, int axis_class, int edge) {
      return index >= axis_class / (edge + 1) &&
             index < taps - axis_class % (edge + 1);
    };
    const int x_classes = (edge_x_ + 1) * (edge_x_ + 1);
    return on_axis(tap / shape_.x.taps, shape_.y.taps, pixel_class / x_classes,
                   edge_y_) &&
           on_axis(tap % shape_.x.taps, shape_.x.taps, pixel_class % x_classes,
                   edge_x_);
  }

  std::vector<uint8_t> Tables() const {
    const bool signs = layer_.output_type == DataType::kBit;
    std::vector<int32_t> tables(table_entries());
    // The spare bits of a BIT output never reach their threshold.
    std::fill(tables.begin() + 2 * layout_.channels, tables.end(), -1);
    std::vector<int64_t> tap_sums(shape_.taps());
    for (int channel = 0; channel < shape_.output_channels(); ++channel) {
      tables[channel] = std::bit_cast<int32_t>(layer_.scales[channel]);
      tables[layout_.channels + channel] =
          std::bit_cast<int32_t>(layer_.offsets[channel]);
      for (int64_t tap = 0; tap < shape_.taps(); ++tap)
        tap_sums[tap] = TapSum(layer_, channel, tap);
      const int64_t threshold = signs ? SignThreshold(layer_, channel) : 0;
      for (int pixel_class = 0; pixel_class < ClassCount(layer_);
           ++pixel_class) {
        // The dot product where every input is -1.
        int64_t constant = 0;
        for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
          if (OnImage(pixel_class, tap)) constant -= tap_sums[tap];
        }
        if (signs) constant = (constant - threshold) >> 1;
        tables[(2 + pixel_class) * layout_.channels + channel] =
            static_cast<int32_t>(constant);
      }
    }
    tables.end()[-4] = std::bit_cast<int32_t>(layer_.output_scale);
    tables.end()[-3] = std::bit_cast<int32_t>(1 / layer_.output_scale);
    if (signs_ != nullptr) {
      const auto in_each_byte = [](uint32_t byte) {
        return static_cast<int32_t>(byte * 0x01010101U);
      };
      tables.end()[-2] = in_each_byte(SignBias(signs_->input_type));
      tables.end()[-1] = in_each_byte(256 - LeastPositive(*signs_));
    }
    return BytesOf(tables);
  }

  OutputTerms terms() const {
    return TermsOf(layer_.output_type, layer_.range, /*fixed_point=*/false);
  }

  std::string_view DefineOutput(SourceBuilder& source) const override {
    DefineFlags("OUTPUT_FLAGS", terms(), source);
    joined_.Define(table_entries() * 4, source);
    source.Define("BYTE_OUTPUT", Is8Bit(layer_.output_type));
    source.Define("DIVIDES", layer_.output_scale != 1);
    source.Define("KEEPS_SIGNS", signs_ != nullptr);
    source.Define("EDGE_Y", edge_y_);
    source.Define("EDGE_X", edge_x_);
    source.Define("BIT_OUTPUT", layer_.output_type == DataType::kBit);
    source.Define("FLOAT_OUTPUT", layer_.output_type == DataType::kFloat32);
    return kGemmBinarySource;
  }

  void AppendScalars(std::vector<int32_t>& scalars) const override {
    scalars.push_back(layer_.pad_value > 0 ? ~0 : 0);
    AppendRange(terms(), scalars);
    joined_.AppendScalars(scalars);
  }

  const BinaryConv& layer_;
  const int edge_y_;
  const int edge_x_;
  const Binarize* signs_ = nullptr;
};

}  // namespace

std::unique_ptr<Lowering> LowerBinaryGemm(const Layer& layer,
                                          const DeviceTraits& device,
                                          Instruction instruction) {
  // Those of a 7x7 kernel that is padded by 3.
  constexpr int64_t kMaxClasses = 256;
  const auto* const conv = std::get_if<BinaryConv>(&layer);
  if (conv == nullptr || conv->shape.groups != 1 ||
      ClassCount(*conv) > kMaxClasses)
    return nullptr;
  if (!TakesOutput(*conv)) return nullptr;
  if (!GemmLayout(conv->shape, DataType::kBit).Addressable()) return nullptr;
  return std::make_unique<BinaryGemm>(*conv, instruction, device);
}

}  // namespace qconv::opencl::nvidia
