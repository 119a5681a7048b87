#include "kernels/cpu/conversions/relayout.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

// Alternates the elements of one half of `a` and of `b`.
template <int kHalf, typename V, int... kIndex>
V Zip(V a, V b, std::integer_sequence<int, kIndex...>) {
  constexpr int kSize = sizeof...(kIndex);
  return __builtin_shufflevector(
      a, b, (kHalf * kSize / 2 + kIndex / 2 + kIndex % 2 * kSize)...);
}

// Alternates the elements of all `rows`, by perfect shuffles. They
// transpose the elements as a matrix of `runs` rows, a power of two.
template <typename V, int kRows>
QCONV_INLINE void Interleave(V (&rows)[kRows], int runs = kRows) {
  constexpr auto kIndices =
      std::make_integer_sequence<int, sizeof(V) / sizeof(rows[0][0])>();
  QCONV_UNROLL for (int round = 1; round < runs; round *= 2) {
    V zipped[kRows];
    QCONV_UNROLL for (int i = 0; i < kRows / 2; ++i) {
      zipped[2 * i] = Zip<0>(rows[i], rows[i + kRows / 2], kIndices);
      zipped[2 * i + 1] = Zip<1>(rows[i], rows[i + kRows / 2], kIndices);
    }
    std::ranges::copy(zipped, rows);
  }
}

// A square of one vector a side.
template <typename T, int kSide>
void TransposeSquare(const uint8_t* source, int64_t source_step,
                     uint8_t* destination, int64_t destination_step) {
  using V = Vector<T, kSide>;
  V rows[kSide];
  QCONV_UNROLL for (int i = 0; i < kSide; ++i) {
    rows[i] = Load<V>(source + i * source_step);
  }
  Interleave(rows);
  QCONV_UNROLL for (int i = 0; i < kSide; ++i) {
    Store(rows[i], destination + i * destination_step);
  }
}

// Makes planes of pixels that have too few channels for a square. Returns the
// first pixel that it leaves, so as to stay below `end`.
template <typename T, int kPlanes>
int64_t SeparateFewPlanes(int64_t pixels, int64_t first, int64_t end,
                          const uint8_t* input, uint8_t* output) {
  constexpr int kPixels = 32 / sizeof(T);
  using V = Vector<T, kPixels / 2>;
  for (; first + kPixels <= end; first += kPixels) {
    V rows[2 * kPlanes];
    QCONV_UNROLL for (int i = 0; i < 2 * kPlanes; ++i) {
      rows[i] = Load<V>(input + first * kPlanes * sizeof(T) + i * sizeof(V));
    }
    Interleave(rows, kPixels);
    QCONV_UNROLL for (int i = 0; i < 2 * kPlanes; ++i) {
      Store(rows[i],
            output + (i / 2 * pixels + first) * sizeof(T) + i % 2 * sizeof(V));
    }
  }
  return first;
}

// destination[column][row] = source[row][column]. Steps are in bytes.
template <typename T>
void Transpose(int64_t rows, int64_t columns, const uint8_t* source,
               int64_t source_step, uint8_t* destination,
               int64_t destination_step) {
  constexpr int kSide = 16 / sizeof(T);
  const auto from = [&](int64_t row, int64_t column) {
    return source + row * source_step + column * sizeof(T);
  };
  const auto to = [&](int64_t row, int64_t column) {
    return destination + column * destination_step + row * sizeof(T);
  };
  if (rows < kSide || columns < kSide) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        Store(Load<T>(from(row, column)), to(row, column));
      }
    }
    return;
  }
  // So many rows fill a cache line of each destination row. Those may all fall
  // in one set of the cache, and a line would not last until a later visit.
  constexpr int64_t kBand = 64 / sizeof(T);
  // The last square of each axis overlaps the one before it.
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t j = 0; j < columns; j += kSide) {
      const int64_t column = std::min(j, columns - kSide);
      if (band + kBand <= rows) {
        uint8_t lines[kSide][64];
        for (int i = 0; i < kBand; i += kSide) {
          TransposeSquare<T, kSide>(from(band + i, column), source_step,
                                    &lines[0][i * sizeof(T)], sizeof(lines[0]));
        }
        for (int i = 0; i < kSide; ++i)
          std::memcpy(to(band, column + i), lines[i], sizeof(lines[0]));
        continue;
      }
      for (int64_t i = band; i < rows; i += kSide) {
        const int64_t row = std::min(i, rows - kSide);
        TransposeSquare<T, kSide>(from(row, column), source_step,
                                  to(row, column), destination_step);
      }
    }
  }
}

template <typename T>
void MoveQuads(bool from_client, const ImageShape& shape, int64_t first,
               int64_t end, const uint8_t* input, uint8_t* output) {
  // A quad, or as much of it as every processor's registers hold.
  constexpr int kPart = std::min<int>(4, 16 / sizeof(T));
  using Part = std::array<T, kPart>;
  for (int64_t channel = 0; channel / 4 * 4 < shape.channels;
       channel += kPart) {
    const int64_t bytes =
        std::max<int64_t>(shape.channels - channel, 0) * sizeof(T);
    const int64_t plane = channel / 4 * 4 * shape.pixels() + channel % 4;
    for (int64_t pixel = first; pixel < end; ++pixel) {
      const int64_t quad = (plane + pixel * 4) * sizeof(T);
      const int64_t dense = (pixel * shape.channels + channel) * sizeof(T);
      if (from_client) {
        StoreFirst(Load<Part>(input + quad), bytes, output + dense);
      } else {
        Store(LoadFirst<Part>(input + dense, bytes), output + quad);
      }
    }
  }
}

template <typename T>
void Move(const Relayout& layer, const ImageShape& shape, int64_t first,
          int64_t end, const uint8_t* input, uint8_t* output) {
  const bool from_client = layer.direction == Relayout::Direction::kFromClient;
  const int64_t plane = shape.pixels() * sizeof(T);
  const int64_t pixel = shape.channels * sizeof(T);
  if (layer.layout == Layout::kNc4hw4) {
    MoveQuads<T>(from_client, shape, first, end, input, output);
  } else if (layer.layout != Layout::kNchw) {
    std::memcpy(output + first * pixel, input + first * pixel,
                (end - first) * pixel);
  } else if (from_client) {
    Transpose<T>(shape.channels, end - first, input + first * sizeof(T), plane,
                 output + first * pixel, pixel);
  } else {
    if (shape.channels >= 2 && shape.channels <= 4) {
      constexpr std::array kSeparate = {SeparateFewPlanes<T, 2>,
                                        SeparateFewPlanes<T, 3>,
                                        SeparateFewPlanes<T, 4>};
      first = kSeparate[shape.channels - 2](shape.pixels(), first, end, input,
                                            output);
    }
    Transpose<T>(end - first, shape.channels, input + first * pixel, pixel,
                 output + first * sizeof(T), plane);
  }
}

}  // namespace

void RelayoutPixels(const Relayout& layer, const ImageShape& shape,
                    int64_t first, int64_t end, const uint8_t* input,
                    uint8_t* output, const ShuffleKernels& kernels) {
  const int bytes = ElementBytes(layer.type);
  if (layer.direction == Relayout::Direction::kFromClient &&
      layer.layout == Layout::kNchw &&
      shape.channels <= kMaxInterleavedPlanes) {
    return kernels.interleave(shape.channels, end - first, bytes,
                              input + first * bytes, shape.pixels() * bytes,
                              output + first * shape.channels * bytes);
  }
  switch (bytes) {
    case 1:
      return Move<uint8_t>(layer, shape, first, end, input, output);
    case 2:
      return Move<uint16_t>(layer, shape, first, end, input, output);
    case 8:
      return Move<uint64_t>(layer, shape, first, end, input, output);
    default:
      return Move<uint32_t>(layer, shape, first, end, input, output);
  }
}

}  // namespace qconv::cpu
