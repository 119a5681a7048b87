// Calls of the Open Inference Protocol to a test server.

#ifndef QCONV_TESTS_SERVICE_INFERENCE_CALLS_H_
#define QCONV_TESTS_SERVICE_INFERENCE_CALLS_H_

#include <future>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "google/protobuf/message_lite.h"
#include "inference/inference.pb.h"
#include "tests/support/open_stream.h"
#include "tests/support/test_server.h"

namespace qconv::testing {

template <typename Response>
absl::StatusOr<Response> CallInference(
    TestServer& server, const std::string& method,
    const google::protobuf::MessageLite& request) {
  grpc::ClientContext context;
  const auto stream = OpenStream<google::protobuf::MessageLite, Response>(
      *server.channel(), "/inference.GRPCInferenceService/" + method, context);
  stream->WriteLast(request, {});
  Response response;
  stream->Read(&response);
  const grpc::Status status = stream->Finish();
  if (!status.ok()) return FromGrpc(status);
  return response;
}

// For the model "m", as ModelOf makes it.
inline inference::ModelInferRequest InferOf(const v1::Tensor& image) {
  inference::ModelInferRequest request;
  request.set_model_name("m");
  auto& input = *request.add_inputs();
  input.set_name("x");
  input.set_datatype("INT8");
  *input.mutable_shape() = image.shape();
  request.add_raw_input_contents(image.data());
  return request;
}

// Runs on a thread of its own.
inline std::future<absl::StatusOr<inference::ModelInferResponse>> StartInfer(
    TestServer& server, inference::ModelInferRequest request) {
  return std::async(std::launch::async,
                    [&server, request = std::move(request)] {
                      return CallInference<inference::ModelInferResponse>(
                          server, "ModelInfer", request);
                    });
}

}  // namespace qconv::testing

#endif  // QCONV_TESTS_SERVICE_INFERENCE_CALLS_H_
