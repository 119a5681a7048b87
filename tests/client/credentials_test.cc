// TLS, mutual TLS and tokens, from the library and the command to a real
// server.

#include <cstdlib>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "openssl/ec.h"
#include "openssl/pem.h"
#include "openssl/x509v3.h"
#include "qconv/client.h"
#include "tests/client/doubler.h"
#include "tests/client/server_process.h"
#include "tests/client/shell.h"

namespace qconv {
namespace {

using ::absl::StatusCode;
using ::testing::Each;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// Writes NAME.key and NAME.pem, a certificate for 127.0.0.1 that is its own
// authority.
void WriteIdentity(const Shell& shell, const std::string& name) {
  EVP_PKEY* const key = EVP_EC_gen("P-256");
  X509* const cert = X509_new();
  X509_set_version(cert, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(cert), -3600);
  X509_gmtime_adj(X509_getm_notAfter(cert), 3600);
  X509_NAME_add_entry_by_txt(
      X509_get_subject_name(cert), "CN", MBSTRING_ASC,
      reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(cert, X509_get_subject_name(cert));
  X509_EXTENSION* const address = X509V3_EXT_nconf_nid(
      nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1");
  X509_add_ext(cert, address, -1);
  X509_set_pubkey(cert, key);
  EXPECT_GT(X509_sign(cert, key, EVP_sha256()), 0);

  BIO* const cert_file = BIO_new_file(shell.Path(name + ".pem").c_str(), "w");
  BIO* const key_file = BIO_new_file(shell.Path(name + ".key").c_str(), "w");
  EXPECT_EQ(PEM_write_bio_X509(cert_file, cert), 1);
  EXPECT_EQ(PEM_write_bio_PrivateKey(key_file, key, nullptr, nullptr, 0,
                                     nullptr, nullptr),
            1);
  BIO_free(key_file);
  BIO_free(cert_file);
  X509_EXTENSION_free(address);
  X509_free(cert);
  EVP_PKEY_free(key);
}

class CredentialsTest : public testing::Test {
 protected:
  CredentialsTest() {
    for (const char* name : {"server", "client", "stranger"}) {
      WriteIdentity(shell_, name);
    }
    shell_.Write("user.token", "user-0123456789abcdef\n");
    shell_.Write("admin.token", "admin-0123456789abcdef\n");
  }

  std::string Flag(const std::string& flag, const std::string& file) const {
    return absl::StrCat("--", flag, "=", shell_.Path(file).string());
  }

  void Start(const std::vector<std::string>& flags) {
    server_ = std::make_unique<ServerProcess>(flags);
  }

  void StartWithTls(std::vector<std::string> flags = {}) {
    flags.push_back(Flag("tls_cert", "server.pem"));
    flags.push_back(Flag("tls_key", "server.key"));
    Start(flags);
  }

  // Of a blocking run, an asynchronous one and one on a stream.
  std::vector<StatusCode> Codes(ClientOptions options) const {
    options.max_attempts = 1;
    v1::RunRequest request;
    *request.mutable_model() = CreateDoubler().model();
    *request.add_inputs() = Pixel(1);
    std::promise<StatusCode> asynchronous;
    std::promise<StatusCode> streamed;
    const auto into = [](std::promise<StatusCode>& code) {
      return
          [&code](const auto& reply) { code.set_value(reply.status().code()); };
    };
    const Client client(server_->address(), options);
    RunStream stream(client);
    client.RunAsync(request, into(asynchronous));
    stream.Run(request, into(streamed));
    return {client.Run(request).status().code(),
            asynchronous.get_future().get(), streamed.get_future().get()};
  }

  ShellResult Qconv(const std::string& arguments) const {
    return shell_.Run(absl::StrCat("QCONV_TARGET=", server_->address(), " ",
                                   DataFile("client/qconv"), " ", arguments));
  }

  Shell shell_;
  std::unique_ptr<ServerProcess> server_;
};

TEST_F(CredentialsTest, TlsChecksTheServer) {
  StartWithTls();
  const std::string ca = shell_.Read("server.pem");
  EXPECT_THAT(Codes({.tls_ca = ca}), Each(StatusCode::kOk));
  EXPECT_THAT(Codes({}), Each(StatusCode::kUnavailable));
  EXPECT_THAT(Codes({.tls = true}), Each(StatusCode::kUnavailable));
  EXPECT_THAT(Codes({.tls_ca = shell_.Read("stranger.pem")}),
              Each(StatusCode::kUnavailable));

  // Each target of a list is checked against its own name.
  const std::string misnamed =
      absl::StrReplaceAll(server_->address(), {{"127.0.0.1", "localhost"}});
  EXPECT_EQ(Client(misnamed, {.tls_ca = ca}).CheckHealth().code(),
            StatusCode::kUnavailable);
  EXPECT_EQ(
      Client(misnamed + "," + server_->address(), {.tls_ca = ca}).CheckHealth(),
      absl::OkStatus());
}

TEST_F(CredentialsTest, MutualTlsChecksTheClient) {
  StartWithTls({Flag("tls_client_ca", "client.pem")});
  const std::string ca = shell_.Read("server.pem");
  const auto as = [&](const std::string& name) {
    return Codes({.tls_ca = ca,
                  .tls_cert = shell_.Read(name + ".pem"),
                  .tls_key = shell_.Read(name + ".key")});
  };
  EXPECT_THAT(as("client"), Each(StatusCode::kOk));
  EXPECT_THAT(as("stranger"), Each(StatusCode::kUnavailable));
  EXPECT_THAT(Codes({.tls_ca = ca}), Each(StatusCode::kUnavailable));
}

TEST_F(CredentialsTest, EveryKindOfCallCarriesTheToken) {
  Start({Flag("admin_token_file", "admin.token")});
  EXPECT_THAT(Codes({.token = "admin-0123456789abcdef"}),
              Each(StatusCode::kOk));
  EXPECT_THAT(Codes({.token = "wrong"}), Each(StatusCode::kUnauthenticated));
  EXPECT_THAT(Codes({}), Each(StatusCode::kUnauthenticated));
  EXPECT_EQ(Client(server_->address()).CheckHealth(), absl::OkStatus());
}

TEST_F(CredentialsTest, CommandUsesAllThree) {
  StartWithTls({Flag("tls_client_ca", "client.pem"),
                Flag("token_file", "user.token"),
                Flag("admin_token_file", "admin.token")});
  shell_.Write("m.qconv", CreateDoubler().model().SerializeAsString());
  shell_.Write("x.npy", cli::NpyHeader({'i', 1}, {1, 1, 1, 1}) + "\3");
  const std::string tls =
      " --tls_ca=server.pem --tls_cert=client.pem --tls_key=client.key";
  const std::string user = tls + " --token_file=user.token";
  const std::string run =
      "run --model=m.qconv --input=x.npy --output=y.npy --priority=high";

  EXPECT_EQ(Qconv("health --tls_ca=server.pem").exit_code, 4);
  EXPECT_EQ(Qconv("health" + tls).out, "SERVING\n");
  EXPECT_EQ(Qconv("info" + tls).exit_code, 3);
  EXPECT_EQ(Qconv("info" + user).exit_code, 0);
  EXPECT_EQ(Qconv("models create m.qconv" + user).exit_code, 3);
  EXPECT_EQ(Qconv(run + user).exit_code, 0);
  EXPECT_THAT(shell_.Read("y.npy"), EndsWith("\6"));
  EXPECT_EQ(
      Qconv("models create m.qconv --token_file=admin.token" + tls).exit_code,
      0);
  // The server holds the model now, and still the file's holder may look
  // inside.
  const std::string sums =
      " --accumulators=" + CreateDoubler().model().outputs(0) + "=sums.npy";
  EXPECT_EQ(Qconv(run + sums + user).exit_code, 0);
}

TEST_F(CredentialsTest, CommandNamesUnusableCredentials) {
  Start({});
  shell_.Write("empty", "\n");
  EXPECT_THAT(Qconv("info --tls_ca=empty").err,
              HasSubstr("empty: the file is empty"));
  EXPECT_THAT(Qconv("info --token_file=absent").err,
              HasSubstr("absent: No such"));
  EXPECT_THAT(Qconv("info --tls_ca=user.token").err, HasSubstr("PEM"));
  EXPECT_EQ(Qconv("info --tls_cert=client.pem").exit_code, 2);
}

TEST_F(CredentialsTest, CommandReachesAUnixSocketInAList) {
  // A socket's path has at most 107 bytes, which the test's folder may pass.
  std::string folder = "/tmp/qconv_XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string socket = "unix:" + folder + "/socket";
  Start({"--listen=" + socket, Flag("token_file", "user.token")});
  const ShellResult result =
      Qconv("info --token_file=user.token --target=unix:absent," + socket);
  EXPECT_EQ(result.exit_code, 0) << result.err;
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace qconv
