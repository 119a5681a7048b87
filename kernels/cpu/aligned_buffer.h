// Memory for vectors.

#ifndef QCONV_KERNELS_CPU_ALIGNED_BUFFER_H_
#define QCONV_KERNELS_CPU_ALIGNED_BUFFER_H_

#include <cstdint>
#include <memory>
#include <new>
#include <vector>

namespace qconv::cpu {

inline constexpr std::align_val_t kCacheLine{64};

template <typename T>
struct CacheLineAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kCacheLine));
  }
  void deallocate(T* data, size_t) { ::operator delete(data, kCacheLine); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <typename T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

// Uninitialized bytes that start on a cache line.
class AlignedBuffer {
 public:
  // Makes room for `size` bytes. Growing drops the contents.
  uint8_t* Reserve(int64_t size) {
    if (size > size_) {
      *this = {};
      data_.reset(static_cast<uint8_t*>(::operator new(size, kCacheLine)));
      size_ = size;
    }
    return data_.get();
  }

  uint8_t* data() const { return data_.get(); }
  int64_t size() const { return size_; }

 private:
  struct Free {
    void operator()(uint8_t* data) const {
      ::operator delete(data, kCacheLine);
    }
  };

  std::unique_ptr<uint8_t, Free> data_;
  int64_t size_ = 0;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ALIGNED_BUFFER_H_
