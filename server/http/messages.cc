#include "server/http/messages.h"

#include "absl/strings/str_cat.h"
#include "base/printable.h"
#include "engine/support/overload.h"
#include "server/http/json_string.h"

namespace qconv::server {
namespace {

int HttpStatusOf(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
      return IsOverload(error) ? 429 : 413;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

grpc::Slice ToSlice(std::string text) {
  auto* const owner = new std::string(std::move(text));
  return {owner->data(), owner->size(),
          [](void* owned) { delete static_cast<std::string*>(owned); }, owner};
}

HttpResponse JsonResponse(int status, std::string json) {
  const grpc::Slice slice = ToSlice(std::move(json));
  return {.status = status, .body = {&slice, 1}};
}

HttpResponse ErrorResponse(const absl::Status& error, int status) {
  HttpResponse response = JsonResponse(
      status == 0 ? HttpStatusOf(error) : status,
      absl::StrCat("{\"error\":", JsonString(Printable(error.message())), "}"));
  // The header counts in whole seconds.
  if (IsOverload(error)) response.headers.emplace_back("Retry-After", "1");
  if (absl::IsUnauthenticated(error)) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  return response;
}

}  // namespace qconv::server
