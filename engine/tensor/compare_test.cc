#include "engine/tensor/compare.h"

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

absl::Status Compare(const std::vector<float>& expected,
                     const std::vector<float>& actual, double tolerance) {
  const auto bytes = [](const std::vector<float>& values) {
    return std::span(reinterpret_cast<const uint8_t*>(values.data()),
                     values.size() * sizeof(float));
  };
  return CompareElements(DataType::kFloat32, bytes(expected), bytes(actual),
                         tolerance);
}

TEST(CompareTest, NamesTheFirstWrongByteOfIntegers) {
  const std::vector<uint8_t> expected = {1, 2, 3};
  const std::vector<uint8_t> actual = {1, 7, 9};
  EXPECT_EQ(CompareElements(DataType::kInt8, expected, actual, 1).message(),
            "byte 1 of 3 is 0x07; expected 0x02");
}

TEST(CompareTest, TheToleranceIsByNormAndForFiniteValues) {
  EXPECT_TRUE(Compare({1000, 1}, {1000, 1.005F}, 1e-5).ok());
  EXPECT_FALSE(Compare({1000, 1}, {1000, 1.02F}, 1e-5).ok());
  EXPECT_FALSE(Compare({1000, 1}, {1000, 1.005F}, 0).ok());
  EXPECT_FALSE(Compare({INFINITY, 1}, {INFINITY, 2}, 1e-5).ok());
  EXPECT_FALSE(Compare({1}, {NAN}, 1e-5).ok());
  EXPECT_FALSE(Compare({1}, {1, 1}, 1e-5).ok());
}

TEST(CompareTest, NansAreAlikeButZerosAreNot) {
  EXPECT_TRUE(Compare({NAN}, {-NAN}, 0).ok());
  EXPECT_FALSE(Compare({0.F}, {-0.F}, 0).ok());
}

}  // namespace
}  // namespace qconv
