// The client library against a real server.

#include <cmath>
#include <cstdint>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "client/verify.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "qconv/client.h"
#include "tests/client/doubler.h"
#include "tests/client/with_server.h"

namespace qconv {
namespace {

using ::testing::HasSubstr;

template <typename Request>
Request Named(const std::string& name = "doubler") {
  Request request;
  request.set_model_name(name);
  return request;
}

v1::RunRequest Double(int value) {
  auto request = Named<v1::RunRequest>();
  *request.add_inputs() = Pixel(static_cast<int8_t>(value));
  return request;
}

v1::ConvolveRequest ConvolveDouble(v1::Tensor input) {
  v1::ConvolveRequest request;
  *request.mutable_input() = std::move(input);
  *request.mutable_conv() = Doubler();
  return request;
}

class LibraryTest : public WithServer {
 protected:
  template <typename Request, typename Response>
  absl::StatusOr<Response> Await(void (Client::*method)(Request,
                                                        Callback<Response>,
                                                        const CallOptions&)
                                     const,
                                 Request request) {
    std::promise<absl::StatusOr<Response>> promise;
    std::future<absl::StatusOr<Response>> reply = promise.get_future();
    (client_.*method)(std::move(request),
                      [promise = std::move(promise)](
                          absl::StatusOr<Response> result) mutable {
                        promise.set_value(std::move(result));
                      },
                      {});
    return reply.get();
  }

  Client client_{server_->address()};
};

TEST_F(LibraryTest, BlockingCalls) {
  EXPECT_EQ(client_.CheckHealth(), absl::OkStatus());
  EXPECT_FALSE(client_.GetServerInfo({}).value().version().empty());
  EXPECT_EQ(First(client_.Convolve(ConvolveDouble(Pixel(3))).value().output()),
            6);
  const std::string id = client_.CreateModel(CreateDoubler()).value().id();
  EXPECT_EQ(client_.GetModel(Named<v1::GetModelRequest>()).value().id(), id);
  EXPECT_EQ(client_.ListModels({}).value().models_size(), 1);
  EXPECT_EQ(First(client_.Run(Double(4)).value().outputs(0)), 8);
  EXPECT_TRUE(client_.DeleteModel(Named<v1::DeleteModelRequest>()).ok());
  EXPECT_TRUE(absl::IsNotFound(client_.Run(Double(4)).status()));
}

TEST_F(LibraryTest, AsynchronousCalls) {
  EXPECT_FALSE(
      Await(&Client::GetServerInfoAsync, {}).value().version().empty());
  EXPECT_EQ(First(Await(&Client::ConvolveAsync, ConvolveDouble(Pixel(3)))
                      .value()
                      .output()),
            6);
  const std::string id =
      Await(&Client::CreateModelAsync, CreateDoubler()).value().id();
  EXPECT_EQ(
      Await(&Client::GetModelAsync, Named<v1::GetModelRequest>()).value().id(),
      id);
  EXPECT_EQ(Await(&Client::ListModelsAsync, {}).value().models_size(), 1);
  EXPECT_EQ(First(Await(&Client::RunAsync, Double(4)).value().outputs(0)), 8);
  EXPECT_TRUE(
      Await(&Client::DeleteModelAsync, Named<v1::DeleteModelRequest>()).ok());
  EXPECT_TRUE(absl::IsNotFound(Await(&Client::RunAsync, Double(4)).status()));
}

TEST_F(LibraryTest, AChangeFindsTheServerOfADnsName) {
  const Client by_name(
      absl::StrReplaceAll(server_->address(), {{"127.0.0.1", "localhost"}}));
  const std::string id = by_name.CreateModel(CreateDoubler()).value().id();
  auto request = Named<v1::SetModelNameRequest>();
  request.set_name("prod");
  EXPECT_EQ(by_name.SetModelName(request).value().previous_model_id(), "");
  EXPECT_EQ(Await(&Client::SetModelNameAsync, request).value().model().id(),
            id);
  EXPECT_TRUE(by_name.DeleteModel(Named<v1::DeleteModelRequest>()).ok());
  EXPECT_EQ(client_.GetModel(Named<v1::GetModelRequest>("prod")).value().id(),
            id);
}

TEST_F(LibraryTest, EachStreamedRunGetsItsOwnAnswer) {
  ASSERT_TRUE(client_.CreateModel(CreateDoubler()).ok());
  absl::Status bad;
  std::vector<int> answers(500, -1);
  RunStream stream(client_);
  stream.Run(Named<v1::RunRequest>("absent"),
             [&bad](const auto& reply) { bad = reply.status(); });
  for (int i = 0; i < std::ssize(answers); ++i) {
    stream.Run(Double(i % 60), [&answers, i](const auto& reply) {
      answers[i] = First(reply.value().outputs(0));
    });
  }
  EXPECT_EQ(stream.Finish(), absl::OkStatus());
  EXPECT_TRUE(absl::IsNotFound(bad)) << bad;
  for (int i = 0; i < std::ssize(answers); ++i)
    ASSERT_EQ(answers[i], 2 * (i % 60));
}

TEST_F(LibraryTest, Carries256MiBEachWay) {
  constexpr int64_t kChannels = 64;
  constexpr int64_t kSide = 2048;
  std::vector<int8_t> values(kSide * kSide * kChannels, 1);
  values.back() = 21;
  v1::ConvolveRequest request = ConvolveDouble(
      MakeTensor(values, {1, kSide, kSide, kChannels}, v1::LAYOUT_NHWC));
  request.mutable_conv()->set_groups(kChannels);
  *request.mutable_conv()->mutable_weights() = MakeTensor(
      std::vector<int8_t>(kChannels, 2), {kChannels, 1, 1, 1}, v1::LAYOUT_OHWI);
  const auto reply = client_.Convolve(request);
  ASSERT_EQ(reply.status(), absl::OkStatus());
  const std::string& output = reply->output().data();
  ASSERT_EQ(output.size(), size_t{256} << 20);
  EXPECT_EQ(output.find_first_not_of(2), output.size() - 1);
  EXPECT_EQ(output.back(), 42);
}

TEST(VerifyTest, NoticesAWrongOutput) {
  const v1::ConvolveRequest request = ConvolveDouble(Pixel(3));
  EXPECT_EQ(VerifyConvolve(request, Pixel(6)), absl::OkStatus());
  EXPECT_THAT(VerifyConvolve(request, Pixel(7)).message(),
              HasSubstr("byte 0 of"));
  v1::Tensor other_layout = Pixel(6);
  other_layout.set_layout(v1::LAYOUT_NCHW);
  EXPECT_TRUE(absl::IsDataLoss(VerifyConvolve(request, other_layout)));
}

template <typename T>
v1::Tensor Row(const std::vector<T>& values,
               v1::Layout layout = v1::LAYOUT_NHWC) {
  return MakeTensor(values, {1, 1, std::ssize(values), 1}, layout);
}

template <typename Float>
absl::Status VerifyDoubling(const std::vector<Float>& input,
                            const std::vector<Float>& output) {
  v1::ConvolveRequest request;
  *request.mutable_input() = Row(input);
  *request.mutable_conv()->mutable_weights() = Row<Float>({2}, v1::LAYOUT_OHWI);
  return VerifyConvolve(request, Row(output));
}

TEST(VerifyTest, AllowsFloatConvolutionItsTolerance) {
  EXPECT_TRUE(VerifyDoubling<float>({3, 4}, {6, 8.00009}).ok());
  EXPECT_THAT(VerifyDoubling<float>({3, 4}, {6, 8.00011}).message(),
              HasSubstr("relative error"));
  EXPECT_TRUE(VerifyDoubling<_Float16>({300, 400}, {600, 801}).ok());
  EXPECT_FALSE(VerifyDoubling<_Float16>({300, 400}, {600, 803}).ok());
  EXPECT_TRUE(VerifyDoubling<float>({NAN, INFINITY}, {NAN, INFINITY}).ok());
  EXPECT_FALSE(VerifyDoubling<float>({3, 4}, {6, NAN}).ok());
  EXPECT_FALSE(VerifyDoubling<float>({3, INFINITY}, {7, INFINITY}).ok());
}

TEST_F(LibraryTest, BinaryConvolutionIsVerifiedExactly) {
  v1::ConvolveRequest request;
  *request.mutable_input() = Row<float>({0.5, -2, 3, 4});
  v1::BinaryConv& layer = *request.mutable_binary_conv();
  *layer.mutable_weights() = PackBits(std::vector{1, -1}, {1, 1, 2, 1},
                                      v1::LAYOUT_OHWI, v1::BIT_ORDER_MSB_FIRST)
                                 .value();
  layer.mutable_output()->set_data_type(v1::DATA_TYPE_BIT);
  const v1::Tensor output = client_.Convolve(request).value().output();
  EXPECT_THAT(UnpackBits(output).value(), testing::ElementsAre(1, -1, -1));
  EXPECT_EQ(VerifyConvolve(request, output), absl::OkStatus());

  layer.mutable_output()->set_data_type(v1::DATA_TYPE_FLOAT32);
  EXPECT_EQ(VerifyConvolve(request, Row<float>({2, -2, 0})), absl::OkStatus());
  EXPECT_FALSE(VerifyConvolve(request, Row<float>({2, -2, 1e-9})).ok());
}

}  // namespace
}  // namespace qconv
