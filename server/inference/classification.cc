#include "server/inference/classification.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "base/top_indices.h"
#include "engine/tensor/errors.h"
#include "server/inference/tensors.h"

namespace qconv::server {
namespace {

// They are sorted and printed on a device's thread.
constexpr int64_t kMaxClasses = 1 << 17;
// A length, two numbers of up to 20 characters, and two colons.
constexpr int64_t kMaxBytesBesideLabel = 46;

}  // namespace

absl::StatusOr<Classification> Classification::Create(
    const TensorInfo& output, int64_t count, const ClassLabels* labels) {
  if (output.data_type == DataType::kBit || output.layout == Layout::kNc4hw4 ||
      output.quantization.per_channel()) {
    return WrongField("classification", count,
                      "0 for a tensor that is BOOL, NC4HW4 or quantized by "
                      "channel, whose elements do not compare");
  }
  Classification result;
  result.type_ = output.data_type;
  result.images_ = output.shape.front();
  result.classes_ = WireElementsPerImage(output);
  result.count_ = std::min(count, result.classes_);
  if (labels != nullptr && std::ssize(*labels) == result.classes_) {
    result.labels_ = labels;
  }
  QCONV_RETURN_IF_ERROR(
      CheckLimit("classification times the batch",
                 SaturatingProduct({result.images_, result.count_}),
                 "for one output", kMaxClasses));
  return result;
}

int64_t Classification::MaxBytes() const {
  int64_t longest = 0;
  if (labels_ != nullptr) {
    longest = std::ssize(*std::ranges::max_element(
        *labels_, {}, [](const std::string& label) { return label.size(); }));
  }
  return images_ * count_ * (kMaxBytesBesideLabel + longest);
}

size_t Classification::Write(std::span<const uint8_t> scores,
                             std::span<uint8_t> text) const {
  size_t size = 0;
  const auto append = [&](size_t index, std::string entry) {
    absl::StrAppend(&entry, ":", index);
    if (labels_ != nullptr) absl::StrAppend(&entry, ":", (*labels_)[index]);
    const auto length = static_cast<uint32_t>(entry.size());
    std::memcpy(&text[size], &length, sizeof(length));
    std::ranges::copy(entry, &text[size + sizeof(length)]);
    size += sizeof(length) + length;
  };
  WithWireElement(type_, [&]<typename Element>(Element) {
    for (int64_t image = 0; image < images_; ++image) {
      const std::span<const Element> values =
          ElementsIn<Element>(scores).subspan(image * classes_, classes_);
      for (const size_t index : TopIndices(values, count_)) {
        append(index, std::format("{}", Widened(values[index])));
      }
    }
  });
  return size;
}

}  // namespace qconv::server
