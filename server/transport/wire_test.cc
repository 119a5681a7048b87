#include "server/transport/wire.h"

#include <cstddef>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv::server {
namespace {

grpc::ByteBuffer InSlices(const std::string& bytes, size_t slice_size = 4096) {
  std::vector<grpc::Slice> slices;
  for (size_t i = 0; i < bytes.size(); i += slice_size) {
    slices.emplace_back(bytes.substr(i, slice_size));
  }
  return {slices.data(), slices.size()};
}

absl::StatusOr<v1::RunStreamRequest> Parse(const std::string& bytes,
                                           size_t slice_size = 4096) {
  grpc::ByteBuffer buffer = InSlices(bytes, slice_size);
  v1::RunStreamRequest message;
  absl::Status status = ParseMessage(buffer, message).status();
  if (!status.ok()) return status;
  return message;
}

v1::RunStreamRequest Sample() {
  v1::RunStreamRequest message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(id: -5
           request {
             model {
               name: "m"
               nodes {
                 inputs: [ "a", "b" ]
                 conv {
                   weights { data: "\001\002\377" }
                   output { min: 0 }
                   shifts: [ -3, 4 ]
                 }
               }
             }
             inputs {
               shape: [ 1, 300 ]
               data: "0123456789012345678901234567890123456789"
               quantization { scales: 0.5 }
             }
             inputs { layout: LAYOUT_NCHW }
             device: "cpu"
           })pb",
      &message));
  return message;
}

TEST(ParseMessageTest, ReadsAMessageHoweverItIsSliced) {
  const std::string bytes = Sample().SerializeAsString();
  for (size_t size = 1; size <= bytes.size(); ++size) {
    EXPECT_EQ(Parse(bytes, size).value().SerializeAsString(), bytes) << size;
  }
  EXPECT_TRUE(Parse("").ok());
}

TEST(ParseMessageTest, ReadsATensorWhoseSlicesAreReleasedMidway) {
  v1::RunStreamRequest message = Sample();
  std::string& data = *message.mutable_request()->add_inputs()->mutable_data();
  data = "a period of 23 letters.";
  while (data.size() < 40 << 20) data += data;
  const v1::RunStreamRequest parsed =
      Parse(message.SerializeAsString(), 1 << 16).value();
  EXPECT_TRUE(parsed.request().inputs(2).data() == data);
  EXPECT_EQ(parsed.request().device(), "cpu");
}

TEST(ParseMessageTest, TheLastMemberOfAOneofWins) {
  v1::RunStreamRequest by_id;
  by_id.mutable_request()->set_model_id("x");
  const std::string a = by_id.SerializeAsString();
  const std::string b = Sample().SerializeAsString();
  EXPECT_TRUE(Parse(a + b)->request().has_model());
  EXPECT_TRUE(Parse(b + a)->request().has_model_id());
}

TEST(ParseMessageTest, AgreesWithTheGeneratedParserOnDamagedBytes) {
  std::mt19937 rng(1);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string bytes = Sample().SerializeAsString();
    bytes[rng() % bytes.size()] = static_cast<char>(rng() % 128);
    if (i % 4 == 0) bytes.resize(rng() % bytes.size());
    const auto parsed = Parse(bytes, 1 + rng() % 64);
    if (!parsed.ok()) {
      EXPECT_EQ(parsed.status().code(), absl::StatusCode::kInvalidArgument);
      continue;
    }
    ++accepted;
    v1::RunStreamRequest expected;
    ASSERT_TRUE(expected.ParseFromString(bytes)) << i;
    ASSERT_EQ(parsed->SerializeAsString(), expected.SerializeAsString()) << i;
  }
  EXPECT_GT(accepted, 500);
}

TEST(ParseMessageTest, RefusesFieldsThatWouldExpandEnormously) {
  v1::RunStreamRequest empty_nodes;
  for (int i = 0; i < 50'000; ++i) {
    empty_nodes.mutable_request()->mutable_model()->add_nodes();
  }
  v1::RunStreamRequest long_shape;
  long_shape.mutable_request()->add_inputs()->mutable_shape()->Resize(10 << 20,
                                                                      1);
  for (const auto* message : {&empty_nodes, &long_shape}) {
    EXPECT_EQ(Parse(message->SerializeAsString()).status().code(),
              absl::StatusCode::kResourceExhausted);
  }
}

TEST(PeekIntegerTest, FindsTheIdBeforeOrAfterTheRequestOrItsDamage) {
  v1::RunStreamRequest id;
  id.set_id(9);
  const std::string bytes = Sample().SerializeAsString();
  for (const auto& [message, expected] : {std::pair{bytes.substr(0, 30), -5},
                                          {bytes + id.SerializeAsString(), 9},
                                          {"\xff", 0}}) {
    grpc::ByteBuffer buffer = InSlices(message, 7);
    EXPECT_EQ(PeekInteger(buffer, 1), expected);
  }
}

TEST(WireMessageTest, NestsFieldsWithoutCopyingThem) {
  const grpc::Slice data(std::string(1000, 'x'));
  v1::RunResponse expected;
  expected.set_model_id("id");
  WireMessage response(expected);
  WireMessage tensor;
  tensor.AddField(v1::Tensor::kDataFieldNumber, data);
  response.AddField(v1::RunResponse::kOutputsFieldNumber, std::move(tensor));
  expected.add_outputs()->set_data(std::string(1000, 'x'));

  std::vector<grpc::Slice> slices;
  ASSERT_TRUE(response.ToByteBuffer().Dump(&slices).ok());
  EXPECT_EQ(slices.back().begin(), data.begin());
  std::string bytes;
  for (const grpc::Slice& slice : slices)
    bytes.append(slice.begin(), slice.end());
  EXPECT_EQ(bytes, expected.SerializeAsString());
}

}  // namespace
}  // namespace qconv::server
