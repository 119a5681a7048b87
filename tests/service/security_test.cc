// TLS, tokens and what each token may do, over real connections.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "gtest/gtest.h"
#include "server/auth/credentials.h"
#include "tests/support/certificates.h"
#include "tests/support/open_stream.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using google::protobuf::DescriptorPool;
using google::protobuf::Message;
using Channel = std::shared_ptr<grpc::Channel>;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string WriteFile(const std::string& name, const std::string& content) {
  std::string path = absl::StrCat(::testing::TempDir(), "/", name);
  std::ofstream(path + ".new") << content;
  std::filesystem::rename(path + ".new", path);
  return path;
}

server::SecurityOptions WithTokens() {
  return {.token_file = WriteFile("users", "other\r\n\n  user \nboth"),
          .admin_token_file = WriteFile("admins", "admin\nboth\n")};
}

server::SecurityOptions WithTls(const KeyPair& identity) {
  server::SecurityOptions options = WithTokens();
  options.tls_cert = WriteFile("cert", identity.certificate);
  options.tls_key = WriteFile("key", identity.key);
  return options;
}

auto Start(const server::SecurityOptions& security,
           const std::string& listen = "127.0.0.1:0") {
  return server::Server::Start({.listen = listen, .security = security});
}

Channel Connect(const server::Server& server,
                const std::shared_ptr<grpc::ChannelCredentials>& credentials =
                    grpc::InsecureChannelCredentials(),
                grpc::ChannelArguments arguments = {}) {
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(server.address(), credentials, arguments);
}

Channel ConnectTls(const server::Server& server, const KeyPair& trusted,
                   const KeyPair& own = {}) {
  return Connect(server, grpc::SslCredentials(
                             {trusted.certificate, own.key, own.certificate}));
}

std::unique_ptr<grpc::ClientContext> As(const std::string& authorization) {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(std::chrono::system_clock::now() +
                        std::chrono::seconds(30));
  if (!authorization.empty()) {
    context->AddMetadata("authorization", authorization);
  }
  return context;
}

auto Open(const Channel& channel, const std::string& path,
          grpc::ClientContext* context) {
  return OpenStream<Message, Message>(*channel, path, *context);
}

grpc::StatusCode InfoCode(const Channel& channel,
                          const std::string& authorization = "Bearer user") {
  v1::ServerInfo info;
  return Stub(channel)
      .GetServerInfo(As(authorization).get(), {}, &info)
      .error_code();
}

std::unique_ptr<Message> NewMessage(const std::string& type) {
  return std::unique_ptr<Message>(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(
              DescriptorPool::generated_pool()->FindMessageTypeByName(type))
          ->New());
}

// Of every service that the server's reflection lists, except health and the
// inference protocol's two probes of it.
std::vector<std::string> GuardedPaths(const Channel& channel) {
  const auto request = NewMessage("grpc.reflection.v1.ServerReflectionRequest");
  const auto reply = NewMessage("grpc.reflection.v1.ServerReflectionResponse");
  const auto field = [](const Message& message, const char* name) {
    return message.GetDescriptor()->FindFieldByName(name);
  };
  request->GetReflection()->SetString(request.get(),
                                      field(*request, "list_services"), "*");
  const auto context = As("Bearer user");
  const auto stream =
      Open(channel, "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
           context.get());
  CHECK(stream->Write(*request) && stream->Read(reply.get()));
  CHECK(stream->WritesDone() && stream->Finish().ok());

  const Message& list = reply->GetReflection()->GetMessage(
      *reply, field(*reply, "list_services_response"));
  const auto* const services = field(list, "service");
  std::vector<std::string> paths;
  for (int i = 0; i < list.GetReflection()->FieldSize(list, services); ++i) {
    const Message& entry =
        list.GetReflection()->GetRepeatedMessage(list, services, i);
    const std::string name =
        entry.GetReflection()->GetString(entry, field(entry, "name"));
    if (name == "grpc.health.v1.Health") continue;
    const auto* service =
        DescriptorPool::generated_pool()->FindServiceByName(name);
    for (int m = 0; m < service->method_count(); ++m) {
      const auto method = service->method(m)->name();
      if (method == "ServerLive" || method == "ServerReady") continue;
      paths.push_back(absl::StrCat("/", name, "/", method));
    }
  }
  return paths;
}

void ExpectOnlyHealthIsOpen(const Channel& channel) {
  const std::vector<std::string> paths = GuardedPaths(channel);
  EXPECT_THAT(paths, Contains("/qconv.v1.ConvService/RunStream"));
  EXPECT_THAT(paths, Contains(HasSubstr("v1alpha.ServerReflection")));
  for (const std::string& path : paths) {
    SCOPED_TRACE(path);
    // No message is sent, so a refusal cannot have waited for one.
    for (const char* wrong : {"", "Bearer", "Bearer use", "Bearer user2",
                              "Bearer USER", "Basic user", "user"}) {
      EXPECT_EQ(Open(channel, path, As(wrong).get())->Finish().error_code(),
                grpc::UNAUTHENTICATED)
          << wrong;
    }
    for (const std::string token : {"user", "admin", "both"}) {
      const auto context = As("bearer " + token);
      const auto stream = Open(channel, path, context.get());
      stream->WritesDone();
      const grpc::StatusCode code = stream->Finish().error_code();
      EXPECT_NE(code, grpc::UNAUTHENTICATED);
      EXPECT_EQ(code == grpc::PERMISSION_DENIED,
                token == "user" && (path.ends_with("/CreateModel") ||
                                    path.ends_with("/SetModelName") ||
                                    path.ends_with("/DeleteModel") ||
                                    path.ends_with("/RepositoryModelLoad") ||
                                    path.ends_with("/RepositoryModelUnload")));
    }
  }
  grpc::health::v1::HealthCheckResponse health;
  EXPECT_TRUE(grpc::health::v1::Health::Stub(channel)
                  .Check(As("").get(), {}, &health)
                  .ok());
}

TEST(TokenTest, GuardsEveryRpcButHealthInPlaintext) {
  ExpectOnlyHealthIsOpen(Connect(*Start(WithTokens()).value()));
}

TEST(TokenTest, GuardsEveryRpcButHealthOverTls) {
  const KeyPair identity = SelfSigned("server");
  ExpectOnlyHealthIsOpen(
      ConnectTls(*Start(WithTls(identity)).value(), identity));
}

TEST(TokenTest, GuardsEveryRpcButHealthOnAUnixSocket) {
  // The test's own folder may have too long a path for a socket.
  std::string folder = "/tmp/qconv_XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  ExpectOnlyHealthIsOpen(
      Connect(*Start(WithTokens(), "unix:" + folder + "/socket").value()));
  std::filesystem::remove_all(folder);
}

TEST(TokenTest, AUsersInlineModelRunsAndLeavesTheCatalogAlone) {
  // There is room for one model.
  TestServer server(
      {.engine = {.model_cache_bytes = FakeDevice::kPackedBytes * 3 / 2},
       .security = WithTokens()},
      TestServer::Devices::kFake);
  const auto run = [&server](const v1::RunRequest& request, const char* token) {
    return server.Call(&Stub::Run, request,
                       As(absl::StrCat("Bearer ", token)).get());
  };
  v1::RunRequest request = RunByName("", Image(1));
  *request.mutable_model() = ModelOf(Identity(), "created");
  const std::string created_id = run(request, "admin").value().model_id();
  request.mutable_model()->set_name("alias");
  EXPECT_EQ(run(request, "user").value().model_id(), created_id);
  EXPECT_EQ(server.device().prepare_count(), 1);

  request.mutable_model()->set_name("sent");
  *request.mutable_model()
       ->mutable_nodes(0)
       ->mutable_conv()
       ->mutable_weights()
       ->mutable_data() = "\x02";
  const std::string sent_id = run(request, "user").value().model_id();
  request.set_model_id(sent_id);
  EXPECT_EQ(run(request, "user").value().outputs(0).data(), Image(1).data());
  for (const char* name : {"alias", "sent"}) {
    EXPECT_THAT(run(RunByName(name, Image(1)), "user"),
                FailsWith(StatusCode::kNotFound, name));
  }
  const auto list = server.Call(&Stub::ListModels, v1::ListModelsRequest(),
                                As("Bearer user").get());
  ASSERT_EQ(list.value().models_size(), 1);
  EXPECT_EQ(list->models(0).id(), created_id);
  EXPECT_THAT(list->models(0).names(), ::testing::ElementsAre("created"));
}

class RightsTest : public ::testing::Test {
 protected:
  // "y" is an inner tensor, and "z" the output.
  RightsTest() {
    v1::Node& last = *model_.add_nodes();
    last.add_inputs("y");
    last.set_output("z");
    *last.mutable_conv() = Filter(1);
    model_.set_outputs(0, "z");
  }

  absl::StatusOr<v1::RunResponse> Run(const std::string& token) {
    return server_.Call(&Stub::Run, request_, As("Bearer " + token).get());
  }

  // Returns the model's id.
  std::string Send(const std::string& token) {
    *request_.mutable_model() = model_;
    std::string id = Run(token).value().model_id();
    request_.set_model_id(id);
    return id;
  }

  TestServer server_{{.security = WithTokens()}};
  v1::Model model_ = ModelOf(Identity());
  v1::RunRequest request_ = RunByName("", Image(1));
};

TEST_F(RightsTest, LookingInsideNeedsTheAdminRightOrTheModel) {
  std::vector<v1::Inspection> inspections(3);
  inspections[0].add_tensors("y");
  inspections[1].set_all_tensors(true);
  inspections[2].add_accumulators("z");
  for (const v1::Inspection& inspection : inspections) {
    *request_.mutable_inspection() = inspection;
    const std::string id = Send("admin");
    EXPECT_TRUE(Run("admin").ok());
    EXPECT_EQ(Send("user"), id);
    EXPECT_THAT(Run("user"),
                FailsWith(StatusCode::kPermissionDenied, "--admin_token_file"));

    const auto context = As("Bearer user");
    const auto stream = server_.stub().RunStream(context.get());
    v1::RunStreamRequest message;
    *message.mutable_request() = request_;
    v1::RunStreamResponse reply;
    ASSERT_TRUE(stream->Write(message) && stream->Read(&reply));
    EXPECT_EQ(reply.status().code(), grpc::PERMISSION_DENIED);
    EXPECT_TRUE(stream->WritesDone() && stream->Finish().ok());
  }
  request_.clear_inspection();
  request_.mutable_inspection()->add_tensors("z");
  request_.mutable_inspection()->set_times(true);
  EXPECT_TRUE(Run("user").ok());
}

TEST_F(RightsTest, ASentModelRunsByIdForItsSendersAlone) {
  const std::string id = Send("user");
  EXPECT_TRUE(Run("user").ok());
  EXPECT_THAT(Run("other"), FailsWith(StatusCode::kNotFound, id));
  Send("other");
  EXPECT_TRUE(Run("other").ok());
  request_.mutable_inspection()->add_tensors("y");
  EXPECT_THAT(Run("user"), FailsWith(StatusCode::kNotFound, id));
}

TEST_F(RightsTest, ADeletedModelIsGoneAndItsVariantsNeverRun) {
  request_.mutable_inspection()->add_tensors("y");
  Send("user");
  const std::string id = Send("admin");
  request_.clear_inspection();
  request_.set_model_id(id + "/0/");
  for (const char* token : {"user", "admin"}) {
    EXPECT_THAT(Run(token), FailsWith(StatusCode::kNotFound, id));
  }
  v1::DeleteModelRequest remove;
  remove.set_model_id(id);
  ASSERT_TRUE(
      server_.Call(&Stub::DeleteModel, remove, As("Bearer admin").get()).ok());
  request_.set_model_id(id);
  EXPECT_THAT(Run("user"), FailsWith(StatusCode::kNotFound, id));
}

TEST(TlsTest, MutualTlsNeedsATrustedCertificate) {
  const KeyPair identity = SelfSigned("server");
  const KeyPair client = SelfSigned("client");
  server::SecurityOptions options = WithTls(identity);
  options.tls_client_ca = WriteFile("ca", client.certificate);
  const auto server = Start(options).value();
  EXPECT_EQ(InfoCode(ConnectTls(*server, identity, client)), grpc::OK);
  EXPECT_EQ(InfoCode(ConnectTls(*server, identity, client), ""),
            grpc::UNAUTHENTICATED);
  EXPECT_EQ(InfoCode(ConnectTls(*server, identity)), grpc::UNAVAILABLE);
  EXPECT_EQ(InfoCode(ConnectTls(*server, identity, SelfSigned("client"))),
            grpc::UNAVAILABLE);
  EXPECT_EQ(InfoCode(Connect(*server)), grpc::UNAVAILABLE);
}

TEST(TlsTest, TakesUpARenewedCertificate) {
  const auto server = Start(WithTls(SelfSigned("old"))).value();
  const KeyPair renewed = SelfSigned("new");
  ASSERT_EQ(InfoCode(ConnectTls(*server, renewed)), grpc::UNAVAILABLE);
  WithTls(renewed);
  for (int tries = 0; InfoCode(ConnectTls(*server, renewed)) != grpc::OK;
       ++tries) {
    ASSERT_LT(tries, 100);
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

TEST(SecurityOptionsTest, ABadFileStopsTheStartAndIsNamed) {
  using server::SecurityOptions;
  const SecurityOptions good = WithTls(SelfSigned("server"));
  const struct {
    std::string SecurityOptions::* path;
    const char* flag;
  } files[] = {{&SecurityOptions::tls_cert, "--tls_cert \""},
               {&SecurityOptions::tls_key, "--tls_key \""},
               {&SecurityOptions::tls_client_ca, "--tls_client_ca \""},
               {&SecurityOptions::token_file, "--token_file \""},
               {&SecurityOptions::admin_token_file, "--admin_token_file \""}};
  for (const auto& [path, flag] : files) {
    for (const std::string& bad :
         {WriteFile("empty", "\n"), WriteFile("words", "a secret\n"),
          ::testing::TempDir(), ::testing::TempDir() + "/missing"}) {
      SecurityOptions options = good;
      options.*path = bad;
      const std::string error(Start(options).status().message());
      EXPECT_THAT(error, HasSubstr(flag)) << bad;
      EXPECT_THAT(error, ::testing::Not(HasSubstr("secret")));
    }
  }
  EXPECT_THAT(Start({.tls_cert = good.tls_cert,
                     .tls_key = WriteFile("wrong", SelfSigned("other").key)}),
              FailsWith(StatusCode::kInvalidArgument, "key of --tls_cert"));
  EXPECT_THAT(Start({.tls_client_ca = good.tls_cert}),
              FailsWith(StatusCode::kInvalidArgument, "needs both"));
}

TEST(SecurityOptionsTest, WarnsOfWhatOtherMachinesCouldDo) {
  using server::ExposureWarning;
  for (const char* local :
       {"127.0.0.1:1", "127.8.0.1:1", "localhost:1", "[::1]:1", "unix:a"}) {
    EXPECT_THAT(ExposureWarning(local, {}), IsEmpty()) << local;
  }
  for (const char* open : {"0.0.0.0:1", "[::]:1", "127.example:1"}) {
    EXPECT_THAT(ExposureWarning(open, {}), HasSubstr("no credentials"));
    EXPECT_THAT(ExposureWarning(open, {.tls_cert = "c"}),
                HasSubstr("no credentials"));
    EXPECT_THAT(ExposureWarning(open, {.token_file = "t"}),
                HasSubstr("no TLS"));
    EXPECT_THAT(ExposureWarning(open, {.tls_cert = "c", .token_file = "t"}),
                IsEmpty());
    EXPECT_THAT(ExposureWarning(open, {.tls_cert = "c", .tls_client_ca = "a"}),
                IsEmpty());
  }
}

TEST(BalancingTest, AClientsHealthWatchNeedsNoToken) {
  const auto server = Start(WithTokens()).value();
  const auto watching = [&server](const std::string& service) {
    grpc::ChannelArguments arguments;
    arguments.SetServiceConfigJSON(
        R"({"loadBalancingConfig": [{"round_robin": {}}],
            "healthCheckConfig": {"serviceName": ")" +
        service + "\"}}");
    return Connect(*server, grpc::InsecureChannelCredentials(), arguments);
  };
  EXPECT_EQ(InfoCode(watching("")), grpc::OK);
  EXPECT_EQ(InfoCode(watching("qconv.v1.ConvService")), grpc::OK);
  EXPECT_EQ(InfoCode(watching("unknown")), grpc::UNAVAILABLE);
}

TEST(BalancingTest, AnOldConnectionIsGivenUpAndItsCallsFinish) {
  TestServer server({.max_connection_age = std::chrono::milliseconds(500)});
  const auto context = As("");
  const auto stream = server.stub().RunStream(context.get());
  ASSERT_TRUE(stream->Write({}));
  v1::RunStreamResponse reply;
  ASSERT_TRUE(stream->Read(&reply));
  EXPECT_TRUE(server.channel()->WaitForStateChange(GRPC_CHANNEL_READY,
                                                   context->deadline()));
  EXPECT_TRUE(stream->Write({}) && stream->Read(&reply));
  stream->WritesDone();
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(InfoCode(server.channel()), grpc::OK);
}

}  // namespace
}  // namespace qconv::testing
