// What one model or one request may ask for. Past a limit the answer is
// RESOURCE_EXHAUSTED, before anything is allocated.

#ifndef QCONV_ENGINE_TENSOR_LIMITS_H_
#define QCONV_ENGINE_TENSOR_LIMITS_H_

#include <cstdint>

namespace qconv {

// Of a stride, a dilation, a pad or a side of a kernel.
inline constexpr int64_t kMaxWindowValue = 1 << 14;
// Of a model's nodes, and of its inputs and its outputs.
inline constexpr int64_t kMaxNodes = 4096;
// Of the name of a node or a tensor.
inline constexpr int64_t kMaxNameBytes = 4096;
// Of the images in a request.
inline constexpr int64_t kMaxBatch = 1 << 16;
// Of the channels of a layer's input or output.
inline constexpr int64_t kMaxChannels = 1 << 20;
// Of the height or the width of an image, padding included. Kernels keep
// positions in 32 bits.
inline constexpr int64_t kMaxImageSide = 1 << 28;
// Of the weights of one output channel of a binary convolution, whose sums are
// exact in 32 bits.
inline constexpr int64_t kMaxBinaryDepth = (1 << 30) - 1;

class Reservation;

struct Limits {
  // A model's checked weights, and again their packed form on a device.
  int64_t model_bytes = int64_t{1} << 30;
  // All the outputs of a request.
  int64_t output_bytes = int64_t{256} << 20;
  // The intermediate tensors of one image that are alive at once.
  int64_t intermediate_bytes = int64_t{1} << 30;
  // Of a request, counting padded taps and the channels that pad a vector.
  int64_t multiply_adds = int64_t{1} << 40;
  // If set, checking a model and packing it in the host's memory grow this
  // before they allocate.
  Reservation* memory = nullptr;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_LIMITS_H_
