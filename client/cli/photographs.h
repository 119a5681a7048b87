// From a picture to the input of a model, and from its output to labels.

#ifndef QCONV_CLIENT_CLI_PHOTOGRAPHS_H_
#define QCONV_CLIENT_CLI_PHOTOGRAPHS_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/commands.h"
#include "client/cli/npy.h"
#include "qconv/v1/tensor.pb.h"

namespace qconv::cli {

// The picture in `file` as a batch of one in NHWC, of the size and the type of
// `input`.
absl::StatusOr<Array> PictureInput(std::string_view file,
                                   const v1::TensorInfo& input,
                                   const PictureFlags& flags);

// The likeliest classes of each image, on standard output. `labels` are the
// lines of the file that `flags` name, if they name one.
absl::Status PrintTop(const v1::Tensor& scores,
                      std::span<const std::string> labels,
                      const PictureFlags& flags);

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_PHOTOGRAPHS_H_
