// Single elements of images, at any alignment.

#ifndef QCONV_KERNELS_REFERENCE_ELEMENTS_H_
#define QCONV_KERNELS_REFERENCE_ELEMENTS_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "kernels/layers/types.h"

namespace qconv::reference {

template <typename T>
T Load(const uint8_t* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Store(T value, uint8_t* data, int64_t index = 0) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

// For a float or an 8-bit type, all of whose values float32 holds.
inline float LoadNumber(DataType type, const uint8_t* data, int64_t index) {
  if (type == DataType::kFloat32) return Load<float>(data, index);
  if (type == DataType::kFloat16) return Load<_Float16>(data, index);
  if (type == DataType::kInt8) return Load<int8_t>(data, index);
  return data[index];
}

inline void StoreFloat(DataType type, float value, uint8_t* data,
                       int64_t index = 0) {
  if (type == DataType::kFloat16) {
    Store(static_cast<_Float16>(value), data, index);
  } else {
    Store(value, data, index);
  }
}

// Processors differ in which NaN they make, so every NaN becomes the same one.
inline void StoreResult(DataType type, float value, uint8_t* data,
                        int64_t index) {
  StoreFloat(
      type, std::isnan(value) ? std::numeric_limits<float>::quiet_NaN() : value,
      data, index);
}

// For INT32 or INT64.
inline int64_t LoadInteger(DataType type, const uint8_t* data, int64_t index) {
  return type == DataType::kInt64 ? Load<int64_t>(data, index)
                                  : Load<int32_t>(data, index);
}

// The index of a bit of a BIT image between layers.
inline int64_t BitIndex(const ImageShape& image, int64_t pixel,
                        int64_t channel) {
  return pixel * PixelBytes(DataType::kBit, image.channels) * 8 + channel;
}

inline bool LoadBit(const uint8_t* data, int64_t index) {
  return (data[index / 8] >> index % 8 & 1) != 0;
}

// For bytes that ClearBits has prepared.
inline void StoreBit(bool value, uint8_t* data, int64_t index) {
  if (value) data[index / 8] |= 1 << index % 8;
}

inline void ClearBits(uint8_t* data, int64_t count) {
  std::memset(data, 0, (count + 7) / 8);
}

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_ELEMENTS_H_
