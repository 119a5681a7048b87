#include "server/http/json_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "boost/json/serialize.hpp"
#include "engine/tensor/errors.h"

namespace qconv::server {
namespace {

namespace json = boost::json;

// Stops once `visit` returns false, and then returns that element.
// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
const json::value* ForEachElement(
    const json::value& data,
    absl::FunctionRef<bool(const json::value&)> visit) {
  if (!data.is_array()) return visit(data) ? nullptr : &data;
  for (const json::value& part : data.get_array()) {
    if (const json::value* const last = ForEachElement(part, visit))
      return last;
  }
  return nullptr;
}

// The lengths of `data`, of its first element, and so on.
std::vector<int64_t> NestingOf(const json::value& data) {
  std::vector<int64_t> lengths;
  for (const json::array* part = data.if_array(); part != nullptr;
       part = part->empty() ? nullptr : part->front().if_array()) {
    lengths.push_back(std::ssize(*part));
  }
  return lengths;
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth.
bool HasNesting(const json::value& data, std::span<const int64_t> lengths) {
  if (lengths.empty() || !data.is_array())
    return lengths.empty() && !data.is_array();
  for (const json::value& part : data.get_array()) {
    if (!HasNesting(part, lengths.subspan(1))) return false;
  }
  return std::ssize(data.get_array()) == lengths.front();
}

// 1, the first size, the product of the first two, and so on.
std::vector<int64_t> RunningProducts(std::span<const int64_t> sizes) {
  std::vector<int64_t> products = {1};
  for (const int64_t size : sizes) {
    products.push_back(SaturatingProduct({products.back(), size}));
  }
  return products;
}

// Arrays may merge axes of `shape`. Any other nesting shows a mistake, such as
// channels last for a model that has them first.
absl::StatusOr<int64_t> CountElements(const json::value& data,
                                      std::span<const int64_t> shape) {
  const std::vector<int64_t> nesting = NestingOf(data);
  if (!HasNesting(data, nesting)) {
    return WrongField(".data", "arrays of unequal lengths or depths",
                      "one flat array, or the shape ", Text(shape));
  }
  const std::vector<int64_t> given = RunningProducts(nesting);
  const std::vector<int64_t> expected = RunningProducts(shape);
  if (given.back() != expected.back()) {
    return WrongField(".data", absl::StrCat(given.back(), " values"),
                      expected.back(), " for the shape ", Text(shape));
  }
  for (const int64_t product : given) {
    if (std::ranges::count(expected, product) > 0) continue;
    return WrongField(".data", absl::StrCat("nested as ", Text(nesting)),
                      "one flat array, or the shape ", Text(shape));
  }
  return given.back();
}

template <typename Element>
std::optional<Element> ElementOf(const json::value& value) {
  boost::system::error_code error;
  if constexpr (std::is_integral_v<Element>) {
    if (value.is_bool()) return value.get_bool();
    const auto number = value.to_number<Element>(error);
    return error ? std::nullopt : std::optional(number);
  } else {
    auto number = value.to_number<double>(error);
    // As replies write what JSON has no number for.
    const bool is_named =
        value.is_string() &&
        absl::SimpleAtod(std::string_view(value.get_string()), &number) &&
        !std::isfinite(number);
    if (error && !is_named) return std::nullopt;
    const auto element = static_cast<Element>(number);
    if (std::isfinite(number) && !std::isfinite(static_cast<double>(element)))
      return std::nullopt;
    return element;
  }
}

}  // namespace

std::string JsonText(const json::value& value) {
  if (value.is_array()) return "an array";
  if (value.is_object()) return "an object";
  if (value.is_double()) return absl::StrCat(value.get_double());
  return value.is_string() ? Quoted(value.get_string())
                           : json::serialize(value);
}

absl::StatusOr<grpc::Slice> ReadJsonTensor(const json::value& data,
                                           const InferInput& input,
                                           Reservation& memory) {
  const DataType type = TypeOfWireName(input.datatype());
  // The RPC refuses it, and names the model's type.
  if (type == DataType::kUnspecified) return grpc::Slice();
  if (!data.is_array()) return WrongField(".data", JsonText(data), "an array");
  QCONV_ASSIGN_OR_RETURN(const int64_t count,
                         CountElements(data, input.shape()));
  return WithWireElement(
      type, [&]<typename Element>(Element) -> absl::StatusOr<grpc::Slice> {
        QCONV_RETURN_IF_ERROR(memory.Grow(count * sizeof(Element)));
        grpc::Slice raw(count * sizeof(Element));
        auto* const bytes = const_cast<uint8_t*>(raw.begin());
        int64_t index = 0;
        const json::value* const wrong =
            ForEachElement(data, [&](const json::value& value) {
              const std::optional<Element> element = ElementOf<Element>(value);
              if (!element.has_value()) return false;
              std::memcpy(bytes + index++ * sizeof(Element), &*element,
                          sizeof(Element));
              return true;
            });
        if (wrong == nullptr) return raw;
        return WrongField(absl::StrCat(".data[", index, "]"), JsonText(*wrong),
                          "a value that ", input.datatype(), " holds");
      });
}

}  // namespace qconv::server
