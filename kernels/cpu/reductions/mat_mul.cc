// MatMulKernels. Both operands are computed, so nothing is packed ahead. Blocks
// of them become floats, in which short sums of 8-bit products are exact.

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
constexpr int kLanes = Simd::kLanes;
constexpr int kTileRows = 6;
constexpr int kVectors = 2;
constexpr int kColumns = kVectors * kLanes;
// So many products of two differences of bytes stay below 2^24.
constexpr int kDepth = 128;
static_assert(MatMulJob::kMaxRows % kTileRows == 0 && kDepth % kLanes == 0);

// Operands less their zero points. What lies outside a matrix is of no account.
struct Panels {
  alignas(64) float a[MatMulJob::kMaxRows][kDepth] = {};
  F32 b[kDepth][kVectors] = {};
};

// Converts `rows` runs of `count` elements, `step` apart, in whole vectors.
void Stage(const uint8_t* source, DataType type, int zero_point, int rows,
           int count, int64_t step, float* panel, int panel_step) {
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < count; i += kLanes) {
      const F32 values =
          LoadFloats<Simd>(source + (row * step + i) * ElementBytes(type), type,
                           Min(count - i, kLanes));
      Store(values - static_cast<float>(zero_point),
            panel + row * panel_step + i);
    }
  }
}

// `sums` hold the bits of floats or of integers.
template <bool kFloats>
void AddTile(const Panels& panels, int first_row, int depth,
             Simd::U32 (*sums)[kVectors]) {
  F32 tile[kTileRows][kVectors];
  QCONV_UNROLL for (int r = 0; r < kTileRows; ++r) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      tile[r][v] = kFloats ? As<F32>(sums[r][v]) : F32{};
    }
  }
  for (int k = 0; k < depth; ++k) {
    QCONV_UNROLL for (int r = 0; r < kTileRows; ++r) {
      const auto a = Splat<F32>(panels.a[first_row + r][k]);
      QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = kFloats ? Fma(a, panels.b[k][v], tile[r][v])
                             : Simd::MultiplyAdd(a, panels.b[k][v], tile[r][v]);
      }
    }
  }
  QCONV_UNROLL for (int r = 0; r < kTileRows; ++r) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = kFloats
                       ? As<Simd::U32>(tile[r][v])
                       : sums[r][v] + As<Simd::U32>(Convert<I32>(tile[r][v]));
    }
  }
}

template <bool kFloats>
void StoreRow(const MatMulJob& job, const Simd::U32* sums, int columns,
              int64_t first) {
  if constexpr (kFloats) {
    for (int c = 0; c < columns; c += kLanes) {
      StoreFirst(WithOneNan(As<F32>(*sums++)), (columns - c) * 4,
                 job.output + (first + c) * 4);
    }
  } else {
    const int64_t offset = first * ElementBytes(job.epilogue->output_type);
    GeneralEpilogue<Simd, SumKind::kInteger>::Finish(
        {.output = job.output,
         .output_offsets = &offset,
         .channels = columns,
         .epilogue = job.epilogue},
        0, 1, (columns + kLanes - 1) / kLanes, sums);
  }
}

template <bool kFloats>
void MultiplyRows(const MatMulJob& job) {
  const MatMul& layer = *job.layer;
  const auto [a_type, b_type] = layer.input_types;
  const auto [a_zero, b_zero] = layer.zero_points;
  Panels panels;
  for (int64_t column = 0; column < layer.columns; column += kColumns) {
    const int columns = Min<int64_t>(layer.columns - column, kColumns);
    Simd::U32 sums[MatMulJob::kMaxRows][kVectors] = {};
    for (int64_t k = 0; k < layer.depth; k += kDepth) {
      const int depth = Min<int64_t>(layer.depth - k, kDepth);
      if (column == 0 || layer.depth > kDepth) {
        Stage(job.a + k * ElementBytes(a_type), a_type, a_zero, job.rows, depth,
              layer.depth, panels.a[0], kDepth);
      }
      Stage(job.b + (k * layer.columns + column) * ElementBytes(b_type), b_type,
            b_zero, depth, columns, layer.columns,
            reinterpret_cast<float*>(panels.b), kColumns);
      for (int row = 0; row < job.rows; row += kTileRows)
        AddTile<kFloats>(panels, row, depth, sums + row);
    }
    for (int row = 0; row < job.rows; ++row)
      StoreRow<kFloats>(job, sums[row], columns, row * layer.columns + column);
  }
}

void Multiply(const MatMulJob& job) {
  if (job.epilogue == nullptr) return MultiplyRows<true>(job);
  MultiplyRows<false>(job);
}

}  // namespace

template <>
MatMulKernels BuiltKernels<MatMulKernels, kVectorSet>() {
  return {Multiply};
}

}  // namespace qconv::cpu
