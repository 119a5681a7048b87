#include "server/http/connection.h"

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "boost/asio/awaitable.hpp"
#include "boost/asio/co_spawn.hpp"
#include "boost/asio/dispatch.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/redirect_error.hpp"
#include "boost/asio/ssl/stream.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/use_awaitable.hpp"
#include "boost/asio/write.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/empty_body.hpp"
#include "boost/beast/http/error.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/write.hpp"
#include "server/transport/wire.h"

namespace qconv::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Buffers = std::vector<asio::const_buffer>;

constexpr size_t kMaxHeaderBytes = 16 << 10;
// An idle connection holds a buffer of the first size.
constexpr size_t kHeaderReadBytes = 4 << 10;
constexpr size_t kBodyReadBytes = 64 << 10;
// A refused body of up to this size is read and dropped, to keep the
// connection.
constexpr uint64_t kMaxSkippedBytes = 1 << 20;
// Closing with unread input could destroy the response on its way. Many clients
// read only once they have sent everything.
constexpr std::chrono::seconds kLingerTime{5};
// A cancellation misses an operation that is between two of its steps.
constexpr std::chrono::milliseconds kCancelPeriod{10};

auto Into(error_code& error) {
  return asio::redirect_error(asio::use_awaitable, error);
}

// A body that goes to an exchange as it comes, or nowhere if that is null.
struct ForwardedBody {
  using value_type = Exchange*;

  // NOLINTNEXTLINE(readability-identifier-naming): Beast's name.
  class reader {
   public:
    template <typename Header>
    reader(Header& /*header*/, value_type& exchange) : exchange_(exchange) {}

    void init(const boost::optional<uint64_t>& /*size*/, error_code& error) {
      error = {};
    }
    size_t put(asio::const_buffer piece, error_code& error) {
      error = {};
      if (exchange_ != nullptr) {
        exchange_->Receive(
            {static_cast<const char*>(piece.data()), piece.size()});
      }
      return piece.size();
    }
    void finish(error_code& error) { error = {}; }

   private:
    value_type& exchange_;
  };
};

using Parser = http::request_parser<ForwardedBody>;

bool IsMalformed(const error_code& error) {
  return error.category() == error_code(http::error::bad_method).category();
}

absl::Status Malformed(const error_code& error) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the request is not HTTP/1.1: ", error.message(),
      "; gRPC has a port of its own, and TLS needs the server's --tls_cert"));
}

// For a request whose header has begun and cannot be read.
HttpResponse HeaderRefusal(const error_code& error) {
  if (error == http::error::header_limit) {
    return ErrorResponse(
        absl::ResourceExhaustedError(absl::StrCat(
            "the request's header is larger than ", kMaxHeaderBytes, " bytes")),
        431);
  }
  if (IsMalformed(error)) return ErrorResponse(Malformed(error));
  return ErrorResponse(
      absl::DeadlineExceededError(
          "the header did not arrive within the server's --client_timeout"),
      408);
}

std::string HeaderText(const HttpResponse& response, bool keep_alive) {
  http::response<http::empty_body> message;
  message.result(response.status);
  message.set(http::field::connection, keep_alive ? "keep-alive" : "close");
  message.set(http::field::content_type, response.content_type);
  // A browser must not take a model's or a client's text for a page.
  message.set("X-Content-Type-Options", "nosniff");
  message.content_length(response.body.Length());
  for (const auto& [name, value] : response.headers) message.set(name, value);
  std::ostringstream text;
  text << message.base();
  return std::move(text).str();
}

// Apart from its overrides, everything runs on the socket's strand.
class BeastConnection final
    : public Connection,
      public std::enable_shared_from_this<BeastConnection> {
 public:
  BeastConnection(tcp::socket socket, Settings settings)
      : settings_(std::move(settings)),
        strand_(socket.get_executor()),
        socket_(std::move(socket)) {
    error_code has_closed;
    socket_.set_option(tcp::no_delay(true), has_closed);
    peer_ = absl::StrFormat(
        "http:%s", absl::FormatStreamed(socket_.remote_endpoint(has_closed)));
    on_loopback_ = socket_.local_endpoint(has_closed).address().is_loopback();
  }

  void Start(std::function<void()> on_end) override {
    asio::co_spawn(strand_, Serve(),
                   [self = shared_from_this(), on_end = std::move(on_end)](
                       const std::exception_ptr& failure) {
                     if (failure) std::rethrow_exception(failure);
                     self->Close();
                     on_end();
                   });
  }

  Time idle_since() const override { return idle_since_; }

  void DisconnectIfIdle() override {
    // So that it is not chosen twice.
    idle_since_ = Time::max();
    asio::post(strand_, [self = shared_from_this()] {
      if (!self->busy_) self->Close();
    });
  }

  void Disconnect() override {
    asio::post(strand_, [self = shared_from_this()] { self->Close(); });
  }

  void Respond(HttpResponse response) override {
    asio::dispatch(strand_, [self = shared_from_this(),
                             response = std::move(response)]() mutable {
      self->response_ = std::move(response);
      if (self->reading_body_) self->SetDeadline(SteadyNow());
      error_code has_closed;
      self->socket_.cancel(has_closed);
      self->responded_.cancel();
    });
  }

 private:
  asio::awaitable<void> Serve() {
    error_code error;
    Rest(client_timeout());
    if (settings_.tls != nullptr) {
      tls_.emplace(socket_, SSL_new(settings_.tls.get()));
      co_await tls_->async_handshake(asio::ssl::stream_base::server,
                                     Into(error));
      if (error) co_return;
    }
    for (bool goes_on = true; goes_on;) {
      goes_on = co_await ServeRequest();
      buffer_.shrink_to_fit();
    }
    Rest(kLingerTime);
    socket_.shutdown(tcp::socket::shutdown_send, error);
    while (!error && SteadyNow() < deadline_) {
      buffer_.clear();
      co_await socket_.async_read_some(buffer_.prepare(kBodyReadBytes),
                                       Into(error));
    }
  }

  // Returns whether another may follow.
  asio::awaitable<bool> ServeRequest() {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(boost::none);
    parser.get().body() = nullptr;
    Rest(client_timeout());
    const error_code error = co_await Read(parser, /*whole=*/false);
    if (error) {
      if (!parser.got_some() || error == asio::error::eof) {
        Close();
      } else {
        co_await Write(HeaderRefusal(error), /*keep_alive=*/false);
      }
      co_return false;
    }
    busy_ = true;
    idle_since_ = Time::max();
    // From here on the exchange minds the time.
    SetDeadline(Time::max());
    const HttpRequest request = Describe(parser);
    const bool awaits_leave =
        absl::EqualsIgnoreCase(request.header("expect"), "100-continue");
    exchange_ = Exchange::Start(settings_.service, request, shared_from_this());
    const bool skips_body = exchange_ == nullptr && !awaits_leave &&
                            request.content_length.has_value() &&
                            *request.content_length <= kMaxSkippedBytes;
    if (exchange_ != nullptr) co_await ForwardBody(parser, awaits_leave);
    co_await AwaitResponse();

    const bool keep_alive = parser.keep_alive() && !settings_.draining &&
                            SteadyNow() < settings_.retirement &&
                            (parser.is_done() || skips_body);
    const bool written = co_await Write(*std::exchange(response_, std::nullopt),
                                        keep_alive, request.method != "HEAD");
    exchange_ = nullptr;
    if (!written || !keep_alive) co_return false;
    if (parser.is_done()) co_return true;
    Rest(client_timeout());
    const error_code unskipped = co_await Read(parser, /*whole=*/true);
    co_return !unskipped;
  }

  HttpRequest Describe(const Parser& parser) const {
    HttpRequest request = {.method = parser.get().method_string(),
                           .target = parser.get().target(),
                           .peer = peer_,
                           .on_loopback = on_loopback_};
    for (const auto& field : parser.get()) {
      request.headers.emplace(
          absl::AsciiStrToLower(std::string_view(field.name_string())),
          field.value());
    }
    if (!parser.chunked())
      request.content_length = parser.content_length().value_or(0);
    return request;
  }

  asio::awaitable<void> ForwardBody(Parser& parser, bool awaits_leave) {
    reading_body_ = true;
    error_code error;
    if (awaits_leave) {
      constexpr std::string_view kLeave = "HTTP/1.1 100 Continue\r\n\r\n";
      const Buffers leave(1, asio::buffer(kLeave));
      error = co_await Send(leave);
    }
    parser.get().body() = exchange_.get();
    if (!error) error = co_await Read(parser, /*whole=*/true);
    reading_body_ = false;
    SetDeadline(Time::max());
    if (!error) {
      exchange_->Complete();
    } else {
      exchange_->EndArrival(IsMalformed(error)
                                ? Malformed(error)
                                : absl::CancelledError("the body was cut off"));
    }
  }

  // Cancels the exchange if its client leaves meanwhile.
  asio::awaitable<void> AwaitResponse() {
    error_code error;
    if (!response_.has_value()) {
      co_await socket_.async_wait(tcp::socket::wait_read, Into(error));
      pollfd hangup = {.fd = socket_.native_handle(), .events = POLLRDHUP};
      if (!response_.has_value() && poll(&hangup, 1, 0) == 1)
        exchange_->Cancel();
    }
    while (!response_.has_value()) co_await responded_.async_wait(Into(error));
  }

  // Reads the header, or the `whole` request.
  asio::awaitable<error_code> Read(Parser& parser, bool whole) {
    error_code error;
    while (!(whole ? parser.is_done() : parser.is_header_done())) {
      if (buffer_.size() > 0) {
        buffer_.consume(parser.put(buffer_.data(), error));
        if (!error) continue;
        if (error != http::error::need_more) break;
        // The parser has no limit for the line before a chunk.
        if (buffer_.size() > kMaxHeaderBytes)
          co_return http::error::header_limit;
      }
      if (SteadyNow() >= deadline_) co_return asio::error::timed_out;
      const auto room =
          buffer_.prepare(whole ? kBodyReadBytes : kHeaderReadBytes);
      if (tls_.has_value()) {
        buffer_.commit(co_await tls_->async_read_some(room, Into(error)));
      } else {
        buffer_.commit(co_await socket_.async_read_some(room, Into(error)));
      }
      if (error) break;
    }
    co_return error;
  }

  asio::awaitable<bool> Write(HttpResponse response, bool keep_alive,
                              bool with_body = true) {
    const std::string header = HeaderText(response, keep_alive);
    std::vector<grpc::Slice> slices;
    if (with_body) slices = SlicesOf(response.body);
    Buffers buffers(1, asio::buffer(header));
    for (const grpc::Slice& slice : slices) {
      buffers.emplace_back(slice.begin(), slice.size());
    }
    SetDeadline(SteadyNow() + client_timeout());
    const error_code error = co_await Send(buffers);
    co_return !error;
  }

  asio::awaitable<error_code> Send(const Buffers& buffers) {
    error_code error;
    if (tls_.has_value()) {
      co_await asio::async_write(*tls_, buffers, Into(error));
    } else {
      co_await asio::async_write(socket_, buffers, Into(error));
    }
    co_return error;
  }

  std::chrono::nanoseconds client_timeout() const {
    return settings_.service.transport.limits().client_timeout;
  }

  // It now waits for its client with no request in progress.
  void Rest(std::chrono::nanoseconds timeout) {
    busy_ = false;
    idle_since_ = SteadyNow();
    SetDeadline(SteadyNow() + timeout);
  }

  // Reads and writes fail from then on. A later one leaves the timer alone, so
  // that a request costs no change of it.
  void SetDeadline(Time deadline) {
    deadline_ = deadline;
    if (deadline < timer_.expiry()) CheckDeadlineAt(deadline);
  }

  void CheckDeadlineAt(Time time) {
    if (!socket_.is_open()) return;
    timer_.expires_at(time);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (error) return;
      if (SteadyNow() < self->deadline_)
        return self->CheckDeadlineAt(self->deadline_);
      self->socket_.cancel(error);
      self->CheckDeadlineAt(SteadyNow() + kCancelPeriod);
    });
  }

  void Close() {
    error_code has_closed;
    socket_.close(has_closed);
    timer_.cancel();
    if (exchange_ != nullptr) exchange_->Cancel();
  }

  // First, so that its context outlives the members that use it.
  const Settings settings_;
  const asio::any_io_executor strand_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::string peer_;
  bool on_loopback_ = false;
  boost::beast::flat_buffer buffer_;
  Time deadline_ = Time::max();
  asio::steady_timer timer_{strand_, Time::max()};
  std::atomic<Time> idle_since_ = SteadyNow();

  // These concern the request in progress.
  bool busy_ = false;
  bool reading_body_ = false;
  std::unique_ptr<Exchange> exchange_;
  std::optional<HttpResponse> response_;
  // Never expires, and is cancelled when `response_` is set.
  asio::steady_timer responded_{strand_, Time::max()};
};

}  // namespace

std::shared_ptr<Connection> Connection::Create(tcp::socket socket,
                                               Settings settings) {
  return std::make_shared<BeastConnection>(std::move(socket),
                                           std::move(settings));
}

}  // namespace qconv::server
