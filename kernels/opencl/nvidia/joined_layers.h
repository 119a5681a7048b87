// The layers that a kernel applies to 8-bit results before it stores them: the
// host's side of joined_layers.cl.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_JOINED_LAYERS_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_JOINED_LAYERS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/layers/elementwise.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/terms.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

// Whether joined_layers.cl computes `layer`.
bool TakesPair(const Elementwise& layer);

// Such a `layer`, of which the kernel has input `own_input`.
PairTerms TermsOf(const Elementwise& layer, int own_input);

// What joined_layers.cl needs in every program.
void DefineFormulas(SourceBuilder& source);

// A table, a layer of two operands, and a table again. Each may be missing.
struct JoinedLayers {
  static constexpr int kLookupBytes = 2 * 256;

  // As many of `followers` as fit that order. A pair's operands have one size.
  static JoinedLayers Claim(std::span<const Follower> followers,
                            bool takes_pair);

  int count() const {
    return (first_table == nullptr ? 0 : 1) + (pair ? 1 : 0) +
           (last_table == nullptr ? 0 : 1);
  }
  // For a kernel's name, such as "+table+add".
  std::string Suffix() const;
  // The entries of the two tables: kLookupBytes.
  std::vector<uint8_t> Lookups() const;

  // For a kernel of one layer, whose tables are followed by Lookups().
  std::vector<uint8_t> AfterTables(std::vector<uint8_t> tables) const;
  void Define(int64_t table_bytes, SourceBuilder& source) const;
  // The fields of PairTerms before its flags.
  void AppendScalars(std::vector<int32_t>& scalars) const;

  const Lookup* first_table = nullptr;
  std::optional<PairTerms> pair = std::nullopt;
  const Lookup* last_table = nullptr;
};

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_JOINED_LAYERS_H_
