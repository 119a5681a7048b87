#include "tests/support/certificates.h"

#include <memory>

#include "absl/log/check.h"
#include "openssl/ec.h"
#include "openssl/pem.h"
#include "openssl/x509v3.h"

namespace qconv::testing {
namespace {

template <typename Object, typename Free>
std::unique_ptr<Object, Free> Owned(Object* object, Free free) {
  CHECK(object != nullptr);
  return {object, free};
}

std::string Drain(BIO* buffer) {
  std::string text(BIO_ctrl_pending(buffer), '\0');
  CHECK_GT(BIO_read(buffer, text.data(), static_cast<int>(text.size())), 0);
  return text;
}

}  // namespace

KeyPair SelfSigned(const std::string& name) {
  constexpr int kHourInSeconds = 3600;
  const auto key = Owned(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const auto certificate = Owned(X509_new(), X509_free);
  const auto address = Owned(
      X509V3_EXT_nconf(nullptr, nullptr, "subjectAltName", "IP:127.0.0.1"),
      X509_EXTENSION_free);
  X509_NAME* const subject = X509_get_subject_name(certificate.get());
  CHECK(X509_NAME_add_entry_by_txt(
      subject, "CN", MBSTRING_ASC,
      reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0));
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -kHourInSeconds);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), kHourInSeconds);
  CHECK(X509_set_version(certificate.get(), X509_VERSION_3) &&
        X509_set_issuer_name(certificate.get(), subject) &&
        X509_add_ext(certificate.get(), address.get(), -1) &&
        X509_set_pubkey(certificate.get(), key.get()) &&
        X509_sign(certificate.get(), key.get(), EVP_sha256()));

  KeyPair pair;
  const auto pem = Owned(BIO_new(BIO_s_mem()), BIO_free);
  CHECK(PEM_write_bio_X509(pem.get(), certificate.get()));
  pair.certificate = Drain(pem.get());
  CHECK(PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0,
                                 nullptr, nullptr));
  pair.key = Drain(pem.get());
  return pair;
}

}  // namespace qconv::testing
