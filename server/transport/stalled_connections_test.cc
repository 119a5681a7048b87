#include "server/transport/stalled_connections.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <vector>

#include "gtest/gtest.h"

namespace qconv::server {
namespace {

constexpr std::chrono::seconds kPatience{2};

// The parameter is the sockets' family.
class StalledConnectionsTest : public testing::TestWithParam<int> {
 protected:
  struct Connection {
    int server = -1;
    int client = -1;
  };

  void SetUp() override {
    // Either way the kernel picks the name.
    const sockaddr_in any = {.sin_family = static_cast<sa_family_t>(GetParam()),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(bind(listener_, reinterpret_cast<const sockaddr*>(&any),
                   GetParam() == AF_UNIX ? sizeof(sa_family_t) : sizeof(any)),
              0);
    ASSERT_EQ(listen(listener_, 4), 0);
  }

  void TearDown() override {
    for (const int descriptor : open_) close(descriptor);
  }

  Connection Connect() {
    sockaddr_storage storage = {};
    auto* const address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    getsockname(listener_, address, &size);
    const int client = open_.emplace_back(socket(GetParam(), SOCK_STREAM, 0));
    EXPECT_EQ(connect(client, address, size), 0);
    return {open_.emplace_back(accept(listener_, nullptr, nullptr)), client};
  }

  // Returns once the bytes in flight have settled.
  void Fill(int descriptor) {
    pollfd room = {.fd = descriptor, .events = POLLOUT};
    do {
      while (send(descriptor, bytes_.data(), bytes_.size(), MSG_DONTWAIT) > 0) {
      }
    } while (poll(&room, 1, 100) > 0);
  }

  static bool IsClosed(int descriptor) {
    pollfd state = {.fd = descriptor};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
  }

  void LookAfter(std::chrono::nanoseconds pause) {
    stalled_.Close(now_ += pause);
  }

  const int listener_ = socket(GetParam(), SOCK_STREAM, 0);
  std::vector<int> open_ = {listener_};
  std::vector<char> bytes_ = std::vector<char>(1 << 20);
  StalledConnections stalled_{kPatience};
  Time now_;
};

TEST_P(StalledConnectionsTest, ClosesOnlyAnAcceptedOneThatStaysFull) {
  const Connection stopped = Connect();
  const Connection idle = Connect();
  const Connection reading = Connect();
  const Connection outgoing = Connect();
  for (const int sender : {stopped.server, reading.server, outgoing.client})
    Fill(sender);
  LookAfter(kPatience);
  LookAfter(kPatience / 2);
  EXPECT_FALSE(IsClosed(stopped.server));
  while (recv(reading.client, bytes_.data(), bytes_.size(), MSG_DONTWAIT) > 0) {
  }
  LookAfter(kPatience / 2);
  LookAfter(kPatience);
  EXPECT_TRUE(IsClosed(stopped.server));
  for (const int other : {idle.server, reading.server, outgoing.client})
    EXPECT_FALSE(IsClosed(other));
}

TEST_P(StalledConnectionsTest, CountsNoTimeInWhichItDidNotLook) {
  const Connection connection = Connect();
  Fill(connection.server);
  LookAfter(kPatience);
  stalled_.Forget();
  LookAfter(kPatience);
  EXPECT_FALSE(IsClosed(connection.server));
}

INSTANTIATE_TEST_SUITE_P(Families, StalledConnectionsTest,
                         testing::Values(AF_INET, AF_UNIX));

}  // namespace
}  // namespace qconv::server
