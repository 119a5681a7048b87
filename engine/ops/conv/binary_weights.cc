#include "engine/ops/conv/binary_weights.h"

#include <algorithm>
#include <array>

#include "base/integers.h"
#include "engine/tensor/bits.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Byte r is row r, and its bit c is column c. Each step swaps the two blocks
// off the diagonal of every 2 x 2, then 4 x 4, then 8 x 8 square.
uint64_t Transpose8x8(uint64_t bits) {
  const auto swap = [&](uint64_t mask, int distance) {
    const uint64_t differences = (bits ^ bits >> distance) & mask;
    bits ^= differences | differences << distance;
  };
  swap(0x00AA00AA00AA00AA, 7);
  swap(0x0000CCCC0000CCCC, 14);
  swap(0x00000000F0F0F0F0, 28);
  return bits;
}

// A row-major part of a tensor, with a row for each input channel.
struct BitMatrix {
  int64_t first = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

// Packs column c into the words from `words[c * column_stride]`.
void PackColumns(const BitReader& source, const BitMatrix& matrix,
                 uint32_t* words, int64_t column_stride) {
  for (int64_t top = 0; top < matrix.rows; top += 32) {
    const int64_t height = std::min<int64_t>(matrix.rows - top, 32);
    for (int64_t left = 0; left < matrix.columns; left += 8) {
      const int64_t width = std::min<int64_t>(matrix.columns - left, 8);
      std::array<uint64_t, 4> squares = {};
      for (int64_t row = 0; row < height; ++row) {
        const int64_t first =
            matrix.first + (top + row) * matrix.columns + left;
        squares[row / 8] |= uint64_t{source.Read(first, first + width)}
                            << row % 8 * 8;
      }
      for (uint64_t& square : squares) square = Transpose8x8(square);
      for (int64_t column = 0; column < width; ++column) {
        uint32_t word = 0;
        for (int i = 0; i < 4; ++i) {
          word |= static_cast<uint32_t>(squares[i] >> column * 8 & 0xFF)
                  << i * 8;
        }
        words[(left + column) * column_stride + top / 32] = word;
      }
    }
  }
}

}  // namespace

std::vector<uint32_t> PackBinaryWeights(const TensorView& weights) {
  const auto [outputs, kernel] = DimensionsOf(weights.info);
  const int64_t taps = kernel.pixels();
  const int64_t inputs = kernel.channels;
  const int64_t tap_words = CeilDiv(inputs, 32);
  const BitReader source(weights.data, weights.info.bit_order);
  std::vector<uint32_t> words(outputs * taps * tap_words);

  const Layout layout = weights.info.layout;
  if (layout == Layout::kOihw && taps > 1) {
    for (int64_t o = 0; o < outputs; ++o) {
      PackColumns(source, {o * inputs * taps, inputs, taps},
                  &words[o * taps * tap_words], tap_words);
    }
  } else if (layout == Layout::kHwio && outputs > 1) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      PackColumns(source, {tap * inputs * outputs, inputs, outputs},
                  &words[tap * tap_words], taps * tap_words);
    }
  } else {
    for (int64_t row = 0; row < outputs * taps; ++row) {
      for (int64_t word = 0; word < tap_words; ++word) {
        words[row * tap_words + word] =
            source.Read(row * inputs + word * 32, (row + 1) * inputs);
      }
    }
  }
  return words;
}

}  // namespace qconv
