#include "kernels/opencl/nvidia/int8_output.h"

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/layers/algebra.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int kTables = 4;
// Read past the last table by the spare channels of the widest tile.
constexpr int kSlackEntries = 256;

bool HasFixedPoint(const Int8Conv& layer) {
  return Is8Bit(layer.requantization.output_type) &&
         layer.requantization.rounding == Rounding::kGemmlowp;
}

bool HasWideRange(const Int8Conv& layer) {
  const Requantization& output = layer.requantization;
  if (!HasFixedPoint(layer)) return false;
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    if (output.shifts[channel] >= 0 || LargestSum(layer, channel) >= 1 << 30)
      return true;
  }
  return false;
}

}  // namespace

OutputTerms TermsOf(DataType type, const OutputRange& range, bool fixed_point) {
  return {.zero_point = range.zero_point,
          .low = range.min,
          .high = range.max,
          .sign_bias = SignBias(type),
          .fixed_point = fixed_point,
          .wide_range = 0,
          .narrowed = range.max - range.min < 255};
}

void DefineFlags(std::string_view name, const OutputTerms& terms,
                 SourceBuilder& source) {
  source.DefineList(name, {terms.sign_bias, terms.fixed_point, terms.wide_range,
                           terms.narrowed});
}

void AppendRange(const OutputTerms& terms, std::vector<int32_t>& scalars) {
  Append({terms.zero_point, terms.low, terms.high}, scalars);
}

bool Int8Output::Takes(const Int8Conv& layer) {
  const Requantization& output = layer.requantization;
  return Is8Bit(output.output_type) && layer.bias.full.empty() &&
         (output.rounding == Rounding::kOnnxRuntime ||
          output.rounding == Rounding::kGemmlowp);
}

bool IsPlain(const Int8Conv* layer) {
  return layer != nullptr && Int8Output::Takes(*layer) &&
         CenteredWeightsFitBytes(*layer);
}

Int8Output::Int8Output(const Int8Conv& layer, int64_t pitch)
    : layer_(layer),
      pitch_(pitch),
      input_sums_(!CenteredWeightsFitBytes(layer)),
      wide_range_(HasWideRange(layer)) {}

int8_t Int8Output::Weight(int channel, int64_t index) const {
  const int8_t weight = layer_.weights[channel * layer_.shape.depth() + index];
  return input_sums_
             ? weight
             : static_cast<int8_t>(weight - layer_.weight_zero_points[channel]);
}

int64_t Int8Output::table_bytes() const {
  return (kTables * pitch_ + kSlackEntries) * 4;
}

std::vector<uint8_t> Int8Output::Tables() const {
  const Requantization& output = layer_.requantization;
  std::vector<int32_t> tables(table_bytes() / 4);
  for (int channel = 0; channel < layer_.shape.output_channels(); ++channel) {
    int64_t bias = layer_.bias.per_channel[channel];
    for (int64_t tap = 0; tap < layer_.shape.taps(); ++tap) {
      bias -= layer_.input_zero_point * TapSum(layer_, channel, tap);
    }
    tables[channel] = static_cast<int32_t>(bias);
    if (HasFixedPoint(layer_)) {
      tables[pitch_ + channel] = output.multipliers[channel];
      tables[2 * pitch_ + channel] = -output.shifts[channel];
    } else if (output.output_type != DataType::kInt32) {
      tables[pitch_ + channel] = std::bit_cast<int32_t>(output.scales[channel]);
    }
    tables[3 * pitch_ + channel] = -layer_.weight_zero_points[channel];
  }
  return BytesOf(tables);
}

OutputTerms Int8Output::terms() const {
  const Requantization& output = layer_.requantization;
  OutputTerms terms =
      TermsOf(output.output_type, output.range, HasFixedPoint(layer_));
  terms.wide_range = wide_range_;
  return terms;
}

int32_t Int8Output::padding() const {
  return static_cast<int32_t>((layer_.input_zero_point & 0xFFU) * 0x01010101U);
}

std::vector<uint8_t> Int8Output::Tables(const JoinedLayers& joined) const {
  return joined.AfterTables(Tables());
}

void Int8Output::Define(const JoinedLayers& joined,
                        SourceBuilder& source) const {
  DefineFlags("OUTPUT_FLAGS", terms(), source);
  joined.Define(table_bytes(), source);
}

void Int8Output::AppendScalars(const JoinedLayers& joined,
                               std::vector<int32_t>& scalars) const {
  scalars.push_back(padding());
  AppendRange(terms(), scalars);
  joined.AppendScalars(scalars);
}

}  // namespace qconv::opencl::nvidia
