// Reads and checks test vectors: requests with their expected answers, one JSON
// object a line.

#ifndef QCONV_TESTS_SUPPORT_VECTORS_H_
#define QCONV_TESTS_SUPPORT_VECTORS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "qconv/v1/conv_service.pb.h"
#include "qconv/v1/tensor.pb.h"

namespace qconv::testing {

struct VectorCase {
  std::string name;
  v1::ConvolveRequest request;

  // The answer, if `error_codes` is empty.
  v1::Tensor output;
  // Of a float output, relative by norm. 0 asks for equal bytes.
  double tolerance = 0;

  // The accepted codes of a refusal, and a word that its message must hold.
  std::vector<absl::StatusCode> error_codes;
  std::string mentions;
};

// Whether QCONV_TEST_DATA is set. Tests of vectors skip if it is not.
bool HaveTestData();

// The cases of $QCONV_TEST_DATA/vectors/`stem`.jsonl. A file that is missing or
// empty is an error.
absl::StatusOr<std::vector<VectorCase>> LoadVectors(std::string_view stem);

// EXPECT_TRUE(MatchesVector(vector, result));
::testing::AssertionResult MatchesVector(
    const VectorCase& vector, const absl::StatusOr<v1::Tensor>& result);

}  // namespace qconv::testing

#endif  // QCONV_TESTS_SUPPORT_VECTORS_H_
