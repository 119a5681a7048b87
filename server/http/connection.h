// A client's connection, which carries its requests one after another.

#ifndef QCONV_SERVER_HTTP_CONNECTION_H_
#define QCONV_SERVER_HTTP_CONNECTION_H_

#include <atomic>
#include <functional>
#include <memory>

#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "engine/support/clock.h"
#include "openssl/types.h"
#include "server/http/exchange.h"

namespace qconv::server {

// Thread-safe.
class Connection : public Responder {
 public:
  struct Settings {
    // The socket's. It is shared because a thread that has just responded may
    // be the last to hold a connection, even once the server has stopped.
    std::shared_ptr<boost::asio::io_context> context;
    HttpService& service;
    // Once it is set, each connection ends with its next response.
    const std::atomic<bool>& draining;
    // So it does from then on.
    Time retirement = Time::max();
    // Null for plain text.
    std::shared_ptr<SSL_CTX> tls = nullptr;
  };

  // The executor of `socket` is a strand.
  static std::shared_ptr<Connection> Create(boost::asio::ip::tcp::socket socket,
                                            Settings settings);

  // Serves it until it has closed, and then calls `on_end`.
  virtual void Start(std::function<void()> on_end) = 0;

  // Time::max() while it has a request in progress.
  virtual Time idle_since() const = 0;
  virtual void DisconnectIfIdle() = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_CONNECTION_H_
