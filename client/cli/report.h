// Replies as text for people. Print functions write to standard output, and
// Report functions to standard error, which leaves the former free for a
// tensor. All of them escape the text that a model or a server chose.

#ifndef QCONV_CLIENT_CLI_REPORT_H_
#define QCONV_CLIENT_CLI_REPORT_H_

#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "qconv/client.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv::cli {

// Such as "NHWC".
std::string ShortName(v1::Layout layout);

// Such as "int8 (-1, 224, 224, 3) NHWC".
std::string Describe(const v1::Tensor& tensor);
std::string Describe(const v1::TensorInfo& info);

void Print(const v1::ModelInfo& model);
void Print(const v1::ListModelsResponse& list);
void Print(const v1::SetModelNameResponse& move);
void Print(const v1::ServerInfo& server);
void Print(const google::protobuf::RepeatedPtrField<v1::NodeTime>& times);
absl::Status PrintJson(const google::protobuf::Message& message);

void ReportWarnings(
    const google::protobuf::RepeatedPtrField<std::string>& warnings);
void ReportOutput(std::string_view path, const v1::Tensor& tensor);
void ReportStats(const v1::Stats& stats);
// Says why no server takes calls, until one does or `stop` is requested. A call
// that waits for one never tells.
void ReportWaiting(const std::stop_token& stop, const Client& client);

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_REPORT_H_
