// ./run on machines that have only some programs, with stand-ins for pixi, its
// installer, conda and Bazel.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/client/shell.h"

namespace qconv {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// `pixi install --manifest-path FILE -e NAME` leaves a Bazel and a Python that
// print their arguments after the first.
constexpr char kPixi[] = R"sh(#!/bin/sh
bin=$(dirname "$3")/.pixi/envs/$5/bin
mkdir -p "$bin"
printf '#!/bin/sh\nshift; printf "[%%s]" "$@"\n' > "$bin/bazel-real"
chmod +x "$bin/bazel-real"
cp "$bin/bazel-real" "$bin/python"
)sh";

constexpr char kConda[] = R"sh(#!/bin/sh
echo "$@" >> "$HOME/installs"
mkdir -p "$5/bin" && cp "$HOME/pixi" "$5/bin/"
)sh";

// Takes the variables that pixi documents for its installer.
constexpr char kInstaller[] = R"sh(
echo "$PIXI_VERSION $PIXI_NO_PATH_UPDATE $PIXI_HOME" >> "$HOME/installs"
mkdir -p "$PIXI_HOME/bin" && cp "$HOME/pixi" "$PIXI_HOME/bin/"
)sh";

// Gives every HTTP request on a loopback port the same answer.
class WebServer {
 public:
  WebServer(const std::string& status, const std::string& body) {
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    PCHECK(bind(socket_, generic, size) == 0 && listen(socket_, 1) == 0 &&
           getsockname(socket_, generic, &size) == 0);
    url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port),
                        "/install.sh");
    thread_ = std::thread(
        &WebServer::Serve, this,
        absl::StrCat("HTTP/1.0 ", status, "\r\nContent-Length: ", body.size(),
                     "\r\n\r\n", body));
  }

  ~WebServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  const std::string& url() const { return url_; }

 private:
  void Serve(const std::string& reply) const {
    for (int peer = 0; (peer = accept(socket_, nullptr, nullptr)) >= 0;
         close(peer)) {
      std::string request;
      for (char byte = 0;
           !request.ends_with("\r\n\r\n") && read(peer, &byte, 1) == 1;) {
        request += byte;
      }
      EXPECT_EQ(write(peer, reply.data(), reply.size()), reply.size());
    }
  }

  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::thread thread_;
};

class RunScriptTest : public testing::Test {
 protected:
  RunScriptTest() {
    shell_.Run(absl::StrCat("mkdir bin 'a clone' && cp ", DataFile("run"),
                            " 'a clone/'"));
    for (const char* name :
         {"bash", "cat", "chmod", "cp", "dirname", "mkdir", "rm"}) {
      EXPECT_TRUE(Borrow(name)) << name;
    }
    AddScript("pixi", kPixi);
  }

  // Puts one of this machine's programs on the PATH, if it has it.
  bool Borrow(const std::string& name) const {
    return shell_
               .Run(absl::StrCat("path=$(command -v ", name,
                                 ") && ln -s \"$path\" bin/"))
               .exit_code == 0;
  }

  void AddScript(const std::string& name, const std::string& text) const {
    shell_.Write(name, text);
    fs::permissions(shell_.Path(name), fs::perms::owner_all);
  }

  ShellResult Run(const std::string& arguments,
                  const WebServer* web = nullptr) const {
    return shell_.Run(absl::StrCat(
        R"(env -i HOME="$PWD" PATH="$PWD/bin" QCONV_PIXI_INSTALLER=)",
        (web != nullptr ? *web : installer_).url(), " 'a clone/run' ",
        arguments));
  }

  std::string Bootstrap() const {
    return shell_.Path("a clone/.pixi/bootstrap");
  }

  Shell shell_;
  WebServer installer_{"200 OK", kInstaller};
};

TEST_F(RunScriptTest, PrefersAPixiThatIsPresent) {
  AddScript("bin/pixi", kPixi);
  AddScript("bin/conda", kConda);
  EXPECT_EQ(Run("bazel query 'a b'").out, "[query][a b]");
  EXPECT_FALSE(fs::exists(Bootstrap()));
}

TEST_F(RunScriptTest, ChoosesTargets) {
  AddScript("bin/pixi", kPixi);
  EXPECT_EQ(Run("build").out, "[build][//server:qconv_server][//client:qconv]");
  EXPECT_EQ(Run("test --config=asan").out,
            "[test][--config=asan][//...][-m][pytest]");
  EXPECT_EQ(Run("test --config=tsan").out,
            "[test][--config=tsan][//engine/...][//kernels/...]");
  EXPECT_EQ(Run("test -c dbg //base:all").out, "[test][-c][dbg][//base:all]");
  EXPECT_THAT(Run("pytest -k a").out,
              EndsWith("[//client:qconv][-m][pytest][-k][a]"));
  EXPECT_THAT(Run("bench openvino --batch=8").out,
              EndsWith("[bench/openvino_binary.py][--batch=8]"));
  EXPECT_THAT(
      Run("bench --chart=a.svg").out,
      EndsWith("[//bench:cpu_bench][bench/draw_chart.py][--chart=a.svg]"));
  EXPECT_EQ(Run("tset").exit_code, 2);
}

TEST_F(RunScriptTest, SaysWhatItNeeds) {
  const ShellResult result = Run("test");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, HasSubstr("needs one of pixi, micromamba"));
}

class CondaRouteTest : public RunScriptTest,
                       public testing::WithParamInterface<std::string> {};

TEST_P(CondaRouteTest, InstallsPixiOnce) {
  AddScript("bin/" + GetParam(), kConda);
  EXPECT_EQ(Run("test").out, "[test][//...][-m][pytest]");
  EXPECT_EQ(Run("test").out, "[test][//...][-m][pytest]");
  EXPECT_EQ(shell_.Read("installs"),
            "create -y -q -p " + Bootstrap() +
                " --override-channels -c conda-forge pixi=0.69.0\n");
}

INSTANTIATE_TEST_SUITE_P(, CondaRouteTest,
                         testing::Values("micromamba", "mamba", "conda"));

class InstallerRouteTest : public CondaRouteTest {
 protected:
  void SetUp() override {
    if (!Borrow(GetParam())) GTEST_SKIP() << "no " << GetParam();
  }
};

TEST_P(InstallerRouteTest, InstallsPixiOnce) {
  EXPECT_EQ(Run("test").out, "[test][//...][-m][pytest]");
  EXPECT_EQ(Run("test").out, "[test][//...][-m][pytest]");
  EXPECT_EQ(shell_.Read("installs"), "v0.69.0 1 " + Bootstrap() + "\n");
}

TEST_P(InstallerRouteTest, RunsNoErrorPage) {
  const WebServer broken("404 Not Found", kInstaller);
  const ShellResult result = Run("test", &broken);
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, EndsWith("cannot download " + broken.url() + "\n"));
  EXPECT_FALSE(fs::exists(Bootstrap()));
}

INSTANTIATE_TEST_SUITE_P(, InstallerRouteTest, testing::Values("curl", "wget"));

}  // namespace
}  // namespace qconv
