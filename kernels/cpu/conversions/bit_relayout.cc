#include <algorithm>
#include <array>
#include <cstdint>

#include "base/integers.h"
#include "kernels/cpu/conversions/relayout.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

uint64_t ReverseEachByte(uint64_t bits) {
  bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  return (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
}

// Rows of bits, each `row_bits` after the one before.
struct BitRows {
  int64_t size_bytes = 0;
  int64_t row_bits = 0;
  bool msb_first = false;

  // For a count of 1 to 32.
  uint32_t Read(const uint8_t* data, int64_t row, int64_t column,
                int count) const {
    const int64_t bit = row * row_bits + column;
    auto window = LoadFirst<uint64_t>(data + bit / 8, size_bytes - bit / 8);
    if (msb_first) window = ReverseEachByte(window);
    return window >> bit % 8 & ~0U >> (32 - count);
  }

  // ORs `bits` in.
  void Write(uint8_t* data, int64_t row, int64_t column, uint32_t bits) const {
    const int64_t bit = row * row_bits + column;
    const int64_t bytes = size_bytes - bit / 8;
    StoreFirst(
        LoadFirst<uint64_t>(data + bit / 8, bytes) | uint64_t{bits} << bit % 8,
        bytes, data + bit / 8);
  }
};

// Swaps the two off-diagonal blocks of ever smaller squares.
void Transpose(std::array<uint32_t, 32>& square) {
  uint32_t mask = 0xFFFF;
  QCONV_UNROLL for (int side = 16; side > 0; side /= 2) {
    for (int first = 0; first < 32; first += 2 * side) {
      for (int i = first; i < first + side; ++i) {
        const uint32_t difference =
            (square[i] >> side ^ square[i + side]) & mask;
        square[i] ^= difference << side;
        square[i + side] ^= difference;
      }
    }
    mask ^= mask << side / 2;
  }
}

int UpTo32(int64_t count) {
  return static_cast<int>(std::min<int64_t>(count, 32));
}

}  // namespace

void RelayoutBits(const Relayout& layer, const ImageShape& shape,
                  const uint8_t* input, uint8_t* output) {
  const bool from_client = layer.direction == Relayout::Direction::kFromClient;
  const bool planar = layer.layout == Layout::kNchw;
  const int64_t pixel_bytes = PixelBytes(DataType::kBit, shape.channels);
  const BitRows words = {shape.pixels() * pixel_bytes, pixel_bytes * 8};
  const BitRows flat = {CeilDiv(shape.elements(), 8),
                        planar ? shape.pixels() : shape.channels,
                        layer.msb_first};
  const BitRows& from = from_client ? flat : words;
  const BitRows& to = from_client ? words : flat;
  // Of the source.
  const int64_t rows = planar && from_client ? shape.channels : shape.pixels();
  const int64_t columns = shape.elements() / rows;

  std::fill_n(output, to.size_bytes, 0);
  for (int64_t row = 0; row < rows; row += 32) {
    for (int64_t column = 0; column < columns; column += 32) {
      const int height = UpTo32(rows - row);
      const int width = UpTo32(columns - column);
      std::array<uint32_t, 32> square = {};
      for (int i = 0; i < height; ++i)
        square[i] = from.Read(input, row + i, column, width);
      if (planar) {
        Transpose(square);
        for (int i = 0; i < width; ++i)
          to.Write(output, column + i, row, square[i]);
      } else {
        for (int i = 0; i < height; ++i)
          to.Write(output, row + i, column, square[i]);
      }
    }
  }
}

}  // namespace qconv::cpu
