// Certificates that live as long as a test.

#ifndef QCONV_TESTS_SUPPORT_CERTIFICATES_H_
#define QCONV_TESTS_SUPPORT_CERTIFICATES_H_

#include <string>

namespace qconv::testing {

// As PEM text.
struct KeyPair {
  std::string certificate;
  std::string key;
};

// A new key, and a certificate for 127.0.0.1 that is its own authority.
KeyPair SelfSigned(const std::string& name);

}  // namespace qconv::testing

#endif  // QCONV_TESTS_SUPPORT_CERTIFICATES_H_
