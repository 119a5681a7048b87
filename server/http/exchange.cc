#include "server/http/exchange.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/support/overload.h"
#include "engine/tensor/errors.h"
#include "server/auth/tokens.h"
#include "server/http/browser_guard.h"
#include "server/http/reply_encoder.h"
#include "server/http/request_decoder.h"

namespace qconv::server {
namespace {

constexpr char kJsonBytesHeader[] = "Inference-Header-Content-Length";

// More is not written as text on the thread of a device.
constexpr int64_t kMaxInlineEncodeBytes = 16 << 10;

CallOrigin OriginOf(const HttpRequest& request) {
  return {.authorization = request.header(kAuthorizationKey),
          .request_id = request.header(kRequestIdKey),
          .peer = [peer = request.peer] { return peer; },
          .over_http = true};
}

// For a request that no call need be opened for.
std::optional<HttpResponse> AnswerAtOnce(const HttpService& service,
                                         const HttpRequest& request,
                                         const absl::StatusOr<Route>& route) {
  const absl::Status allowed = CheckNotFromPage(request, service.is_open);
  if (!allowed.ok()) return ErrorResponse(allowed);
  if (!route.ok()) {
    return ErrorResponse(route.status(),
                         absl::IsUnimplemented(route.status()) ? 404 : 0);
  }
  if (request.method != route->method &&
      !(request.method == "HEAD" && route->method == "GET")) {
    HttpResponse response = ErrorResponse(
        WrongField("the method", Quoted(request.method), route->method), 405);
    response.headers.emplace_back("Allow", route->method);
    return response;
  }
  const Transport::Unary& rpc = service.transport.Find(*route->rpc);
  if (rpc.answer == nullptr) return std::nullopt;
  const absl::StatusOr<EncodedReply> probe =
      EncodeMessage(*route->rpc, rpc.answer());
  if (!probe.ok()) return ErrorResponse(probe.status());
  return HttpResponse{probe->status, probe->body.ToByteBuffer()};
}

}  // namespace

std::unique_ptr<Exchange> Exchange::Start(
    HttpService& service, const HttpRequest& request,
    const std::shared_ptr<Responder>& responder) {
  absl::StatusOr<Route> route = FindRoute(request.target);
  if (auto response = AnswerAtOnce(service, request, route)) {
    responder->Respond(*std::move(response));
    return nullptr;
  }
  auto exchange = std::make_unique<Exchange>(service, request,
                                             *std::move(route), responder);
  if (!exchange->Admit()) return nullptr;
  if (absl::Status usable = exchange->ReadHeaders(request); !usable.ok()) {
    exchange->EndArrival(std::move(usable));
    return nullptr;
  }
  exchange->Watch();
  return exchange;
}

Exchange::Exchange(HttpService& service, const HttpRequest& request,
                   Route route, std::shared_ptr<Responder> responder)
    : UnaryCall(service.transport, *service.transport.Find(*route.rpc).entry,
                OriginOf(request), Time::max()),
      service_(service),
      route_(std::move(route)),
      responder_(std::move(responder)),
      arriving_(service.arriving),
      body_(arriving_, service.transport.limits().message_bytes) {}

void Exchange::Receive(std::string_view piece) {
  if (!receiving()) return;
  absl::Status taken = UnlessOutOfMemory([&] { return Append(piece); });
  if (!taken.ok()) EndArrival(std::move(taken));
}

void Exchange::Complete() {
  // It must outlive the exchange, which it may finish.
  static const absl::NoDestructor<Handler> handler([](PendingRequest& pending) {
    auto& self = static_cast<Exchange&>(pending);
    absl::Status decoded = UnlessOutOfMemory([&self] { return self.Decode(); });
    if (!decoded.ok()) return self.Finish(std::move(decoded));
    self.transport().Find(*self.route_.rpc).handler(pending);
  });
  arrived_ = true;
  grpc::ByteBuffer message = body_.Take();
  arriving_.Release();
  Arrived(message, compressed_, *handler);
}

absl::Status Exchange::ReadHeaders(const HttpRequest& request) {
  QCONV_RETURN_IF_ERROR(CheckMessageSize(
      std::min<uint64_t>(request.content_length.value_or(0), kSaturated),
      transport().limits().message_bytes));
  const std::string encoding =
      absl::AsciiStrToLower(request.header("content-encoding"));
  compressed_ = encoding == "gzip" || encoding == "deflate";
  if (!compressed_ && !encoding.empty() && encoding != "identity") {
    return WrongField("Content-Encoding", Quoted(encoding),
                      "gzip, deflate or none");
  }
  const std::string_view size =
      request.header(absl::AsciiStrToLower(kJsonBytesHeader));
  if (!size.empty() &&
      (!absl::SimpleAtoi(size, &json_bytes_.emplace()) || *json_bytes_ < 0)) {
    return WrongField(kJsonBytesHeader, Quoted(size), "a number of bytes");
  }
  return absl::OkStatus();
}

absl::Status Exchange::Append(std::string_view piece) {
  while (!piece.empty()) {
    QCONV_ASSIGN_OR_RETURN(const std::span<uint8_t> room, body_.Room());
    const size_t count =
        piece.copy(reinterpret_cast<char*>(room.data()), room.size());
    QCONV_RETURN_IF_ERROR(body_.Commit(count));
    piece.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status Exchange::Decode() {
  QCONV_ASSIGN_OR_RETURN(
      DecodedRequest decoded,
      DecodeRequest(route_, request(), json_bytes_,
                    transport().limits().message_bytes, memory()));
  form_ = std::move(decoded.form);
  request() = decoded.message.ToByteBuffer();
  memory().Resize(decoded.message.size());
  return absl::OkStatus();
}

void Exchange::Finish(Reply reply) {
  if (!reply.ok()) return UnaryCall::Finish(std::move(reply));
  const bool has_text = form_.named.empty()
                            ? !form_.others
                            : std::ranges::count(form_.named, false) > 0;
  const bool is_slow = has_text && reply->size() > kMaxInlineEncodeBytes;
  auto encode = [this, message = *std::move(reply)]() mutable {
    Reply body = UnlessOutOfMemory([&] { return Encode(message); });
    message = {};
    UnaryCall::Finish(std::move(body));
  };
  if (is_slow) return transport().decoders().Post(std::move(encode));
  encode();
}

Reply Exchange::Encode(const WireMessage& reply) {
  QCONV_ASSIGN_OR_RETURN(
      EncodedReply encoded,
      route_.rpc->name() == "ModelInfer"
          ? EncodeInference(reply, form_, service_.max_output_bytes, memory())
          : EncodeMessage(*route_.rpc, reply));
  response_.status = encoded.status;
  if (encoded.json_bytes.has_value()) {
    response_.content_type = "application/octet-stream";
    response_.headers.emplace_back(kJsonBytesHeader,
                                   absl::StrCat(*encoded.json_bytes));
  }
  return std::move(encoded.body);
}

void Exchange::Send(const absl::Status& status, const grpc::ByteBuffer& reply) {
  if (status.ok()) {
    response_.body = reply;
  } else {
    const bool sender_is_late = absl::IsDeadlineExceeded(status) && !arrived_;
    response_ = ErrorResponse(status, sender_is_late ? 408 : 0);
  }
  response_.headers.emplace_back(kRequestIdKey, call_record().request_id());
  // A copy, as this exchange may be gone before the call returns.
  std::shared_ptr(responder_)->Respond(std::move(response_));
}

}  // namespace qconv::server
