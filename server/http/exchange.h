// One HTTP request, as a call of the RPC that answers it.

#ifndef QCONV_SERVER_HTTP_EXCHANGE_H_
#define QCONV_SERVER_HTTP_EXCHANGE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "engine/support/quota.h"
#include "server/http/messages.h"
#include "server/http/reply_form.h"
#include "server/http/routes.h"
#include "server/transport/call.h"
#include "server/transport/message_builder.h"
#include "server/transport/transport.h"

namespace qconv::server {

// What all exchanges share.
struct HttpService {
  Transport& transport;
  // For bodies on their way in.
  Quota arriving;
  int64_t max_output_bytes;
  // Whether the server has neither TLS nor tokens.
  bool is_open;
};

// An exchange's connection. It is called on any thread, and must not block.
class Responder {
 public:
  virtual ~Responder() = default;

  // Called exactly once. The exchange may be destroyed from then on.
  virtual void Respond(HttpResponse response) = 0;
  virtual void Disconnect() = 0;
};

class Exchange final : public UnaryCall {
 public:
  // Null if the request has been answered without its body.
  static std::unique_ptr<Exchange> Start(
      HttpService& service, const HttpRequest& request,
      const std::shared_ptr<Responder>& responder);

  Exchange(HttpService& service, const HttpRequest& request, Route route,
           std::shared_ptr<Responder> responder);
  ~Exchange() override { Unwatch(); }

  // The body, piece by piece, and then its end. EndArrival gives up on it.
  void Receive(std::string_view piece);
  void Complete();

 private:
  absl::Status ReadHeaders(const HttpRequest& request);
  absl::Status Append(std::string_view piece);
  // Turns the body into the RPC's message.
  absl::Status Decode();
  void Finish(Reply reply) override;
  Reply Encode(const WireMessage& reply);
  void Send(const absl::Status& status, const grpc::ByteBuffer& reply) override;
  void Abort() override { responder_->Disconnect(); }

  HttpService& service_;
  const Route route_;
  const std::shared_ptr<Responder> responder_;
  Reservation arriving_;
  MessageBuilder body_;
  bool compressed_ = false;
  std::optional<int64_t> json_bytes_;
  std::atomic<bool> arrived_ = false;
  ReplyForm form_;
  // All but its body.
  HttpResponse response_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_EXCHANGE_H_
