// Flat BIT data, read and written at any bit position.

#ifndef QCONV_ENGINE_TENSOR_BITS_H_
#define QCONV_ENGINE_TENSOR_BITS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "kernels/layers/types.h"

namespace qconv {

// Turns MSB-first bytes into LSB-first ones, and back.
constexpr uint64_t ReverseBitsInBytes(uint64_t bytes) {
  const auto swap = [&](uint64_t mask, int shift) {
    bytes = (bytes & mask) << shift | (bytes >> shift & mask);
  };
  swap(0x5555555555555555, 1);
  swap(0x3333333333333333, 2);
  swap(0x0F0F0F0F0F0F0F0F, 4);
  return bytes;
}

class BitReader {
 public:
  BitReader(std::span<const uint8_t> data, BitOrder order)
      : data_(data), msb_first_(order == BitOrder::kMsbFirst) {}

  // The elements from `first` to before `end`, or the first 32 of them, from
  // the lowest bit. The other bits are zero.
  uint32_t Read(int64_t first, int64_t end) const {
    const size_t at = static_cast<size_t>(first) / 8;
    uint64_t bytes = 0;
    if (at + sizeof(bytes) <= data_.size()) {
      std::memcpy(&bytes, &data_[at], sizeof(bytes));
    } else {
      std::memcpy(&bytes, &data_[at], data_.size() - at);
    }
    if (msb_first_) bytes = ReverseBitsInBytes(bytes);
    const uint64_t mask =
        (uint64_t{1} << std::min<int64_t>(end - first, 32)) - 1;
    return static_cast<uint32_t>(bytes >> (first & 7) & mask);
  }

 private:
  std::span<const uint8_t> data_;
  bool msb_first_;
};

class BitWriter {
 public:
  BitWriter(uint8_t* data, BitOrder order)
      : next_(data), msb_first_(order == BitOrder::kMsbFirst) {}

  // Appends the elements of `source` from `first` to before `end`.
  void Append(const BitReader& source, int64_t first, int64_t end) {
    for (; first < end; first += 32) {
      pending_ |= uint64_t{source.Read(first, end)} << pending_count_;
      pending_count_ += std::min<int64_t>(end - first, 32);
      if (pending_count_ < 32) continue;
      Store(4);
      pending_ >>= 32;
      pending_count_ -= 32;
    }
  }

  // Fills the last byte with zeros, and writes all that was appended.
  void EndByte() {
    Store((pending_count_ + 7) / 8);
    pending_ = 0;
    pending_count_ = 0;
  }

 private:
  void Store(int64_t size) {
    const uint64_t bytes = msb_first_ ? ReverseBitsInBytes(pending_) : pending_;
    std::memcpy(next_, &bytes, size);
    next_ += size;
  }

  uint8_t* next_;
  bool msb_first_;
  uint64_t pending_ = 0;
  int64_t pending_count_ = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_BITS_H_
