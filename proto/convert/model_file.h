// .qconv files: a serialized Model behind a digest that shows any damage.
// Model.file_digest defines the format.

#ifndef QCONV_PROTO_CONVERT_MODEL_FILE_H_
#define QCONV_PROTO_CONVERT_MODEL_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "qconv/v1/model.pb.h"

namespace qconv {

// Reads a file or a pipe. Errors are INVALID_ARGUMENT and begin with the path.
absl::StatusOr<v1::Model> ReadModelFile(const std::string& path);

// The same for a file's bytes. A file without a digest opens too, but little of
// its damage can be seen.
absl::StatusOr<v1::Model> ParseModelFile(std::string_view bytes);

// The bytes of a file that holds `model`, with their digest.
std::string SerializeModelFile(v1::Model model);

}  // namespace qconv

#endif  // QCONV_PROTO_CONVERT_MODEL_FILE_H_
