#include "kernels/cpu/simd/vector.h"

#include <cstdint>
#include <numeric>
#include <vector>

#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

// Every width is tested on every processor, as the code is the same on each.
template <typename V>
class PartOfVectorTest : public testing::Test {};
using Widths = testing::Types<uint32_t, uint64_t, Vector<uint8_t, 16>,
                              Vector<uint16_t, 16>, Vector<int32_t, 16>>;
TYPED_TEST_SUITE(PartOfVectorTest, Widths);

TYPED_TEST(PartOfVectorTest, OnlyTheFirstBytesMove) {
  constexpr int kBytes = sizeof(TypeParam);
  std::vector<uint8_t> whole(kBytes);
  std::iota(whole.begin(), whole.end(), 129);
  for (int bytes = 0; bytes <= kBytes; ++bytes) {
    // Of the exact size, so that a sanitizer sees a read past it.
    std::vector<uint8_t> expected(whole.begin(), whole.begin() + bytes);
    std::vector<uint8_t> loaded(kBytes);
    Store(LoadFirst<TypeParam>(expected.data(), bytes), loaded.data());
    std::vector<uint8_t> stored(kBytes);
    StoreFirst(Load<TypeParam>(whole.data()), bytes, stored.data());
    expected.resize(kBytes);
    EXPECT_EQ(loaded, expected) << bytes;
    EXPECT_EQ(stored, expected) << bytes;
  }
}

}  // namespace
}  // namespace qconv::cpu
