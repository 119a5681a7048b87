// The classification extension: an output as the text of its largest elements.
//
// Each is "VALUE:INDEX" or "VALUE:INDEX:LABEL", behind its length in four
// bytes.

#ifndef QCONV_SERVER_INFERENCE_CLASSIFICATION_H_
#define QCONV_SERVER_INFERENCE_CLASSIFICATION_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/store/model_store.h"
#include "engine/tensor/tensor.h"

namespace qconv::server {

class Classification {
 public:
  // The `count` largest of each image of `output`. `labels` may be null, and
  // must outlive the result. They apply if there is one for each element.
  static absl::StatusOr<Classification> Create(const TensorInfo& output,
                                               int64_t count,
                                               const ClassLabels* labels);

  std::vector<int64_t> shape() const { return {images_, count_}; }
  // The most that Write needs.
  int64_t MaxBytes() const;

  // Returns how much of `text` it has filled.
  size_t Write(std::span<const uint8_t> scores, std::span<uint8_t> text) const;

 private:
  Classification() = default;

  DataType type_ = DataType::kUnspecified;
  int64_t images_ = 0;
  int64_t classes_ = 0;
  int64_t count_ = 0;
  const ClassLabels* labels_ = nullptr;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_INFERENCE_CLASSIFICATION_H_
