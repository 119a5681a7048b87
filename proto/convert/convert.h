// Between the messages of the API and the engine's types. Nothing is checked
// here but enum values and the presence of unknown fields, and tensor bytes are
// borrowed from the message.

#ifndef QCONV_PROTO_CONVERT_CONVERT_H_
#define QCONV_PROTO_CONVERT_CONVERT_H_

#include <string_view>

#include "absl/status/status.h"
#include "engine/graph/selection.h"
#include "engine/graph/spec.h"
#include "engine/tensor/tensor.h"
#include "google/protobuf/message.h"
#include "qconv/v1/inspection.pb.h"
#include "qconv/v1/layers.pb.h"
#include "qconv/v1/model.pb.h"
#include "qconv/v1/tensor.pb.h"

namespace qconv {

// The newest Model.format_version that this release opens.
inline constexpr int kFormatVersion = 1;

// Refuses a field or an enum value that this release does not know, or a later
// model format, anywhere in `message`: ignoring it could give a result that the
// client did not ask for. The FromProto functions take only messages that have
// passed.
absl::Status CheckKnownFields(const google::protobuf::Message& message);

TensorView FromProto(const v1::Tensor& tensor);
ConvSpec FromProto(const v1::Conv& conv);
BinaryConvSpec FromProto(const v1::BinaryConv& conv);
ModelSpec FromProto(const v1::Model& model);
SelectionSpec FromProto(const v1::Inspection& inspection);

void ToProto(const TensorInfo& info, v1::TensorInfo* proto);
// Sets everything but `data`.
void ToProto(const TensorInfo& info, v1::Tensor* proto);

}  // namespace qconv

#endif  // QCONV_PROTO_CONVERT_CONVERT_H_
