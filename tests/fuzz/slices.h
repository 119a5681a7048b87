// Bytes in pieces, as they arrive from a socket.

#ifndef QCONV_TESTS_FUZZ_SLICES_H_
#define QCONV_TESTS_FUZZ_SLICES_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"

namespace qconv::fuzz {

// Small, and other for inputs of other lengths.
inline size_t SliceSizeFor(std::string_view input) {
  constexpr size_t kMaxSliceBytes = 16;
  return 1 + (input.size() % kMaxSliceBytes);
}

inline grpc::ByteBuffer InSlices(std::string_view bytes, size_t slice_size) {
  std::vector<grpc::Slice> slices;
  for (size_t i = 0; i < bytes.size(); i += slice_size) {
    const std::string_view piece = bytes.substr(i, slice_size);
    slices.emplace_back(piece.data(), piece.size());
  }
  return {slices.data(), slices.size()};
}

}  // namespace qconv::fuzz

#endif  // QCONV_TESTS_FUZZ_SLICES_H_
