// Keeps OpenSSL from freeing itself when the process exits. gRPC does not join
// its threads, and one that ends during that clean-up can crash the process.
//
// Only OpenSSL's first call can choose this, so it is made before main.

#include "openssl/crypto.h"

namespace qconv {
namespace {

[[maybe_unused]] const int kInitialized =
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);

}  // namespace
}  // namespace qconv
