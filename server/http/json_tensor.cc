#include "server/http/json_tensor.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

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
  int64_t count = 0;
  ForEachElement(data, [&count](const json::value&) { return ++count > 0; });
  int64_t expected = 1;
  for (const int64_t size : input.shape()) {
    expected = SaturatingProduct({expected, size});
  }
  if (count != expected) {
    return WrongField(
        ".data", absl::StrCat(count, " values"), expected, " for the shape ",
        Text(std::span(input.shape().data(), input.shape_size())));
  }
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
