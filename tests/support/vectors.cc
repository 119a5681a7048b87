#include "tests/support/vectors.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/tensor/compare.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "proto/convert/convert.h"

namespace qconv::testing {
namespace {

namespace json = google::protobuf::json;
using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

absl::Status Reparse(const google::protobuf::Value& value,
                     google::protobuf::Message* message) {
  std::string text;
  QCONV_RETURN_IF_ERROR(json::MessageToJsonString(value, &text));
  return json::JsonStringToMessage(text, message);
}

absl::StatusOr<absl::StatusCode> ParseCode(const std::string& name) {
  for (int number = 1;
       number <= static_cast<int>(absl::StatusCode::kUnauthenticated);
       ++number) {
    const auto code = static_cast<absl::StatusCode>(number);
    if (absl::StatusCodeToString(code) == name) return code;
  }
  return absl::InvalidArgumentError("unknown status code " + name);
}

absl::StatusOr<VectorCase> ParseCase(const std::string& line) {
  google::protobuf::Struct object;
  QCONV_RETURN_IF_ERROR(json::JsonStringToMessage(line, &object));
  auto& fields = *object.mutable_fields();
  VectorCase vector;
  vector.name = fields["name"].string_value();
  vector.tolerance = fields["tolerance"].number_value();
  vector.mentions = fields["mentions"].string_value();
  QCONV_RETURN_IF_ERROR(Reparse(fields["request"], &vector.request));
  for (const auto& name : fields["error"].list_value().values()) {
    QCONV_ASSIGN_OR_RETURN(vector.error_codes.emplace_back(),
                           ParseCode(name.string_value()));
  }
  if (vector.error_codes.empty()) {
    QCONV_RETURN_IF_ERROR(Reparse(fields["output"], &vector.output));
  }
  return vector;
}

std::string Describe(const v1::Tensor& tensor) {
  return absl::StrCat(v1::DataType_Name(tensor.data_type()), " ",
                      v1::Layout_Name(tensor.layout()), " [",
                      absl::StrJoin(tensor.shape(), ", "), "] of ",
                      tensor.data().size(), " bytes");
}

AssertionResult MatchesRefusal(const VectorCase& vector,
                               const absl::Status& status) {
  if (std::ranges::count(vector.error_codes, status.code()) > 0 &&
      absl::StrContains(status.message(), vector.mentions)) {
    return AssertionSuccess();
  }
  return AssertionFailure() << vector.name << ": got " << status
                            << "; expected " << vector.error_codes.front()
                            << " that mentions \"" << vector.mentions << "\"";
}

// Empty if unset.
std::string_view TestDataFolder() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): tests do not change it.
  const char* folder = std::getenv("QCONV_TEST_DATA");
  return folder == nullptr ? "" : folder;
}

}  // namespace

bool HaveTestData() { return !TestDataFolder().empty(); }

absl::StatusOr<std::vector<VectorCase>> LoadVectors(std::string_view stem) {
  const std::string path =
      absl::StrCat(TestDataFolder(), "/vectors/", stem, ".jsonl");
  std::ifstream file(path);
  std::vector<VectorCase> vectors;
  for (std::string line; std::getline(file, line);) {
    absl::StatusOr<VectorCase> vector = ParseCase(line);
    if (!vector.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ":", vectors.size() + 1, ": ", vector.status().message()));
    }
    vectors.push_back(*std::move(vector));
  }
  if (vectors.empty())
    return absl::NotFoundError(path + " is missing or empty");
  return vectors;
}

AssertionResult MatchesVector(const VectorCase& vector,
                              const absl::StatusOr<v1::Tensor>& result) {
  if (!vector.error_codes.empty())
    return MatchesRefusal(vector, result.status());
  if (!result.ok()) {
    return AssertionFailure() << vector.name << ": " << result.status();
  }
  if (Describe(*result) != Describe(vector.output)) {
    return AssertionFailure() << vector.name << ": got " << Describe(*result)
                              << "; expected " << Describe(vector.output);
  }
  const TensorView expected = FromProto(vector.output);
  const absl::Status status =
      CompareElements(expected.info.data_type, expected.data,
                      FromProto(*result).data, vector.tolerance);
  if (status.ok()) return AssertionSuccess();
  return AssertionFailure() << vector.name << ": " << status.message();
}

}  // namespace qconv::testing
