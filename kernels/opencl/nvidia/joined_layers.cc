#include "kernels/opencl/nvidia/joined_layers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace qconv::opencl::nvidia {
bool TakesPair(const Elementwise& layer) {
  // With smaller factors, the scaled terms of a fused sum would lose bits.
  const ByteArithmetic& with = layer.bytes;
  return Is8Bit(layer.type) &&
         (with.formula != Formula::kFusedSum ||
          std::min(std::abs(with.a_scale), std::abs(with.b_scale)) > 0x1p-60F);
}

PairTerms TermsOf(const Elementwise& layer, int own_input) {
  ByteArithmetic with = layer.bytes;
  if (with.formula == Formula::kFusedSum) {
    // The kernel's bytes count units of 2^-149, and its sums units of 2^-49.
    with.a_scale *= 0x1p100F;
    with.b_scale *= 0x1p100F;
    with.offset *= 0x1p-49F;
    with.scale = 0x1p-100F;
  }
  const bool floats = with.formula == Formula::kFusedSum ||
                      with.formula == Formula::kDequantizedSum ||
                      with.formula == Formula::kFloatProduct;
  const auto factor = [&](float scale, int32_t multiplier) {
    return floats ? std::bit_cast<int32_t>(scale) : multiplier;
  };
  return {.a_factor = factor(with.a_scale, with.a_multiplier),
          .b_factor = factor(with.b_scale, with.b_multiplier),
          .factor = factor(with.scale, with.multiplier),
          .offset = factor(with.offset, 0),
          .a_zero_point = with.a_zero_point,
          .b_zero_point = with.b_zero_point,
          .b_shift = with.b_shift,
          .b_sign = with.b_sign,
          .shift = with.shift,
          .final_offset = with.final_offset,
          .lowest = layer.range.min,
          .highest = layer.range.max,
          .formula = static_cast<int>(with.formula),
          .own_is_b = layer.swapped == (own_input == 0),
          .sign_bias = SignBias(layer.type),
          .narrowed = layer.range.max - layer.range.min < 255};
}

void DefineFormulas(SourceBuilder& source) {
  source.Define("FUSED_SUM", static_cast<int>(Formula::kFusedSum));
  source.Define("DEQUANTIZED_SUM", static_cast<int>(Formula::kDequantizedSum));
  source.Define("INTEGER_SUM", static_cast<int>(Formula::kIntegerSum));
  source.Define("FIXED_POINT_SUM", static_cast<int>(Formula::kFixedPointSum));
  source.Define("FLOAT_PRODUCT", static_cast<int>(Formula::kFloatProduct));
}

JoinedLayers JoinedLayers::Claim(std::span<const Follower> followers,
                                 bool takes_pair) {
  JoinedLayers joined = {.first_table = FirstAs<Lookup>(followers)};
  followers = followers.subspan(joined.count());
  const auto* pair = FirstAs<Elementwise>(followers);
  if (takes_pair && pair != nullptr && TakesPair(*pair) &&
      pair->constant.empty() && !pair->broadcasts()) {
    joined.pair = TermsOf(*pair, followers[0].own_input);
    joined.last_table = FirstAs<Lookup>(followers.subspan(1));
  }
  return joined;
}

std::string JoinedLayers::Suffix() const {
  std::string suffix = first_table == nullptr ? "" : "+table";
  if (pair) {
    const auto formula = static_cast<Formula>(pair->formula);
    suffix += formula == Formula::kFloatProduct ||
                      formula == Formula::kFixedPointProduct
                  ? "+multiply"
                  : "+add";
  }
  return last_table == nullptr ? suffix : suffix + "+table";
}

std::vector<uint8_t> JoinedLayers::Lookups() const {
  std::vector<uint8_t> bytes(kLookupBytes);
  if (first_table != nullptr)
    std::ranges::copy(first_table->entries, bytes.begin());
  if (last_table != nullptr)
    std::ranges::copy_backward(last_table->entries, bytes.end());
  return bytes;
}

std::vector<uint8_t> JoinedLayers::AfterTables(
    std::vector<uint8_t> tables) const {
  std::ranges::copy(Lookups(), std::back_inserter(tables));
  return tables;
}

void JoinedLayers::Define(int64_t table_bytes, SourceBuilder& source) const {
  DefineFormulas(source);
  source.Define("LOOKUPS_OFFSET", table_bytes);
  source.Define("FIRST_TABLE", first_table != nullptr);
  source.Define("LAST_TABLE", last_table != nullptr);
  source.Define("PAIRED", pair.has_value());
  if (!pair) return;
  source.DefineList("PAIR_FLAGS", {pair->formula, pair->own_is_b,
                                   pair->sign_bias, pair->narrowed});
}

void JoinedLayers::AppendScalars(std::vector<int32_t>& scalars) const {
  if (!pair) return;
  Append({pair->a_factor, pair->b_factor, pair->factor, pair->offset,
          pair->a_zero_point, pair->b_zero_point, pair->b_shift, pair->b_sign,
          pair->shift, pair->final_offset, pair->lowest, pair->highest},
         scalars);
}

}  // namespace qconv::opencl::nvidia
