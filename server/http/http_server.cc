#include "server/http/http_server.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/strand.hpp"
#include "engine/support/clock.h"
#include "server/auth/tls_context.h"
#include "server/http/connection.h"
#include "server/http/exchange.h"

namespace qconv::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// After a failure to accept, such as for want of file descriptors.
constexpr std::chrono::milliseconds kAcceptPause{20};

// One of them may be running a short request itself.
int ThreadCount() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2,
                    8);
}

// Past the quota of requests, so that a client is refused before it is cut off.
// Half of the file descriptors are left for gRPC and for models.
size_t MaxConnections(const CallLimits& limits) {
  constexpr int64_t kSpare = 1024;
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(limits.requests + kSpare, files.rlim_cur / 2);
}

class Listener final : public HttpServer {
 public:
  Listener(Options options, Transport& transport)
      : options_(std::move(options)),
        // The last defence, should MemoryRelief not keep up.
        service_{
            transport,
            {transport.limits().receive_memory_bytes / 2 * 3,
             "bytes of HTTP requests on their way in"},
            options_.max_output_bytes,
            !options_.security.uses_tls() && !options_.security.has_tokens()},
        max_connections_(MaxConnections(transport.limits())) {}

  ~Listener() override {
    Drain();
    for (const auto& connection : Connections()) connection->Disconnect();
    // They end once nothing is left to wait for.
    work_.reset();
    threads_.clear();
  }

  absl::Status Listen() {
    if (options_.security.uses_tls()) {
      QCONV_ASSIGN_OR_RETURN(tls_, ReadTlsContext(options_.security));
    }
    const std::string_view listen = options_.listen;
    const size_t colon = listen.rfind(':');
    const std::string_view host =
        absl::StripSuffix(absl::StripPrefix(listen.substr(0, colon), "["), "]");
    try {
      const auto found =
          tcp::resolver(*context_).resolve(host, listen.substr(colon + 1));
      acceptor_ = tcp::acceptor(strand_, found.begin()->endpoint());
      address_ = absl::StrCat(listen.substr(0, colon + 1),
                              acceptor_.local_endpoint().port());
    } catch (const boost::system::system_error& failure) {
      return absl::UnavailableError(
          absl::StrCat("--http_listen: cannot listen on ", Quoted(listen), ": ",
                       failure.code().message()));
    }
    HideFromChildren(acceptor_.native_handle());
    Accept();
    for (int i = 0; i < ThreadCount(); ++i) {
      threads_.emplace_back([this] { context_->run(); });
    }
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  void Drain() override {
    if (threads_.empty() || draining_.exchange(true)) return;
    std::promise<void> closed;
    asio::post(strand_, [this, &closed] {
      error_code ignored;
      acceptor_.close(ignored);
      closed.set_value();
    });
    closed.get_future().wait();
    for (const auto& connection : Connections()) connection->DisconnectIfIdle();
  }

 private:
  // Otherwise an importer would keep the socket open.
  static void HideFromChildren(int socket) {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
  }

  // These three run on `strand_`.
  void Accept() {
    acceptor_.async_accept(
        asio::any_io_executor(asio::make_strand(*context_)),
        [this](const error_code& error, tcp::socket socket) {
          if (!acceptor_.is_open()) return;
          if (!error) {
            Serve(std::move(socket));
            return Accept();
          }
          pause_.expires_after(kAcceptPause);
          pause_.async_wait([this](const error_code&) { Accept(); });
        });
  }

  void Serve(tcp::socket socket) {
    HideFromChildren(socket.native_handle());
    const Time now = SteadyNow();
    const auto age = options_.max_connection_age;
    const std::shared_ptr<Connection> connection = Connection::Create(
        std::move(socket),
        {context_, service_, draining_,
         age.count() == 0 ? Time::max() : now + age, CurrentTls(now)});
    {
      const std::lock_guard lock(mutex_);
      if (connections_.size() >= max_connections_) {
        // So clients that only hold connections cannot keep others out.
        const auto& idlest = *std::ranges::min_element(connections_, {},
                                                       &Connection::idle_since);
        if (idlest->idle_since() == Time::max()) return;
        idlest->DisconnectIfIdle();
      }
      connections_.insert(connection);
    }
    connection->Start([this, connection] {
      const std::lock_guard lock(mutex_);
      connections_.erase(connection);
    });
  }

  // While the files are unusable, the last good ones serve.
  std::shared_ptr<SSL_CTX> CurrentTls(Time now) {
    if (tls_ != nullptr && now >= next_tls_read_) {
      tls_ = ReadTlsContext(options_.security).value_or(tls_);
      next_tls_read_ = now + kTlsReloadPeriod;
    }
    return tls_;
  }

  std::vector<std::shared_ptr<Connection>> Connections() {
    const std::lock_guard lock(mutex_);
    return {connections_.begin(), connections_.end()};
  }

  const Options options_;
  HttpService service_;
  const size_t max_connections_;
  std::atomic<bool> draining_ = false;
  const std::shared_ptr<asio::io_context> context_ =
      std::make_shared<asio::io_context>();
  // Keeps the threads until the last task is posted. A task that never ran
  // would hold its connection, and so the context, for good.
  asio::executor_work_guard<asio::io_context::executor_type> work_{
      context_->get_executor()};
  const asio::any_io_executor strand_ = asio::make_strand(*context_);
  tcp::acceptor acceptor_{strand_};
  asio::steady_timer pause_{strand_};
  std::string address_;
  std::shared_ptr<SSL_CTX> tls_;
  Time next_tls_read_;
  std::mutex mutex_;
  absl::flat_hash_set<std::shared_ptr<Connection>> connections_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const Options& options, Transport& transport) {
  auto listener = std::make_unique<Listener>(options, transport);
  QCONV_RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace qconv::server
