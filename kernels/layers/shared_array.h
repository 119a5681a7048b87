// Weights, which copies of a layer share.

#ifndef QCONV_KERNELS_LAYERS_SHARED_ARRAY_H_
#define QCONV_KERNELS_LAYERS_SHARED_ARRAY_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace qconv {

// An immutable vector that is cheap to copy.
template <typename T>
class SharedArray {
 public:
  SharedArray() = default;
  explicit SharedArray(std::vector<T> elements)
      : owner_(std::make_shared<const std::vector<T>>(std::move(elements))),
        elements_(*owner_) {}

  const T& operator[](size_t index) const { return elements_[index]; }
  const T* data() const { return elements_.data(); }
  size_t size() const { return elements_.size(); }
  bool empty() const { return elements_.empty(); }
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }

 private:
  std::shared_ptr<const std::vector<T>> owner_;
  std::span<const T> elements_;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_SHARED_ARRAY_H_
