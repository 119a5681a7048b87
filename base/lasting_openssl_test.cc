#include <cstdlib>

#include "gtest/gtest.h"
#include "openssl/rand.h"

namespace qconv {
namespace {

bool OpenSslWorks() {
  unsigned char byte = 0;
  return RAND_bytes(&byte, 1) == 1;
}

// Exit handlers run in reverse, so this one would follow OpenSSL's clean-up.
void UseOpenSslBeforeAndAfterExit() {
  std::atexit([] { std::_Exit(OpenSslWorks() ? 0 : 1); });
  std::exit(OpenSslWorks() ? 2 : 3);
}

TEST(LastingOpenSslTest, StillWorksWhileTheProcessExits) {
  EXPECT_EXIT(UseOpenSslBeforeAndAfterExit(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace qconv
