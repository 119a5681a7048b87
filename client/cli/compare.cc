#include "client/cli/compare.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <format>
#include <iostream>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/files.h"
#include "client/cli/layouts.h"
#include "client/cli/npy.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"

namespace qconv::cli {
namespace {

std::string IndexText(size_t flat, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  auto rest = static_cast<int64_t>(flat);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
    index[axis] = rest % shape[axis];
  }
  return ShapeText(index);
}

std::string NumberText(double number, Dtype dtype) {
  // The shortest text that gives back the same float.
  return dtype.kind == 'f' ? std::format("{}", static_cast<float>(number))
                           : absl::StrCat(static_cast<int64_t>(number));
}

// Processors disagree on the bits of a NaN, so any equals any other.
bool Same(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  return a == b && std::signbit(a) == std::signbit(b);
}

absl::StatusOr<std::vector<double>> Numbers(const Array& array) {
  if (array.dtype.kind != 'b') return ToDoubles(array);
  std::vector<double> signs(array.data.size());
  std::ranges::transform(array.data, signs.begin(),
                         [](char byte) { return byte != 0 ? 1 : -1; });
  return signs;
}

// These return lines that say how two arrays differ: none, if they do not.

absl::StatusOr<std::string> ElementDifference(const Array& run,
                                              const Array& dumped) {
  if (run.data == dumped.data) return "";
  QCONV_ASSIGN_OR_RETURN(const std::vector<double> ours, Numbers(run));
  QCONV_ASSIGN_OR_RETURN(const std::vector<double> theirs, Numbers(dumped));
  size_t count = 0;
  size_t first = 0;
  size_t worst = 0;
  double most = -1;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (Same(ours[i], theirs[i])) continue;
    if (count++ == 0) first = i;
    double distance = std::abs(ours[i] - theirs[i]);
    if (std::isnan(distance))
      distance = std::numeric_limits<double>::infinity();
    if (distance > most) worst = i;
    most = std::max(most, distance);
  }
  if (count == 0) return "";
  const auto element = [&](size_t i) {
    return absl::StrCat("at ", IndexText(i, run.shape), ": ",
                        NumberText(ours[i], run.dtype), " in the run, ",
                        NumberText(theirs[i], run.dtype), " in the dump\n");
  };
  return absl::StrCat("  differing elements: ", count, " of ", ours.size(),
                      ", by at most ", NumberText(most, run.dtype),
                      "\n  first ", element(first), "  largest ",
                      element(worst));
}

absl::StatusOr<std::string> Difference(const v1::Tensor& tensor,
                                       const DumpFile& file) {
  // The order of `shape`, which has no spare lanes.
  const v1::Layout own = tensor.layout();
  const v1::Layout plain = own == v1::LAYOUT_NC4HW4 ? v1::LAYOUT_NCHW : own;
  const int64_t channels = ChannelCount(tensor);
  QCONV_ASSIGN_OR_RETURN(Array run, ToArray(tensor));
  QCONV_ASSIGN_OR_RETURN(run, Rearranged(std::move(run), own, plain, channels));
  QCONV_ASSIGN_OR_RETURN(Array stored, ReadNpy(file.path));
  const std::string held =
      absl::StrCat(stored.dtype.Name(), " ", ShapeText(stored.shape));
  // The importers add a batch to a tensor that has none.
  if (std::ssize(stored.shape) + 1 == tensor.shape_size()) {
    stored.shape.insert(stored.shape.begin(), 1);
  }
  const absl::StatusOr<Array> dumped =
      Rearranged(std::move(stored), file.LayoutFor(own), plain, channels);
  if (!dumped.ok()) return About(file.path, dumped.status());
  if (dumped->dtype == run.dtype && dumped->shape == run.shape) {
    return ElementDifference(run, *dumped);
  }
  const bool reordered = own != v1::LAYOUT_UNSPECIFIED &&
                         dumped->shape != run.shape &&
                         std::ranges::is_permutation(dumped->shape, run.shape);
  return absl::StrCat("  the dump has ", held,
                      reordered ? ": check its entry's \"layout\"" : "", "\n");
}

// Counts the comparisons, and keeps the first difference.
struct Tally {
  // Compares `tensor` with its file, if any, and takes that out of `files`.
  absl::Status Add(std::string_view kind, const v1::Tensor& tensor,
                   Dump::Files& files) {
    const auto file = files.extract(tensor.name());
    if (file.empty()) return absl::OkStatus();
    QCONV_ASSIGN_OR_RETURN(const std::string lines,
                           Difference(tensor, file.mapped()));
    if (!lines.empty() && differing++ == 0) {
      first = absl::StrCat("first difference: ", kind, " \"",
                           Printable(tensor.name()), "\"\n  ", Describe(tensor),
                           ", against ", Printable(file.mapped().path), "\n",
                           lines);
    }
    ++compared;
    return absl::OkStatus();
  }

  int compared = 0;
  int differing = 0;
  std::string first;
};

}  // namespace

absl::Status Compare(std::span<const RunTensor> tensors, Dump dump) {
  Tally tally;
  int inputs = 0;
  for (const auto& [tensor, accumulators, is_input] : tensors) {
    if (is_input && dump.tensors.contains(tensor->name())) ++inputs;
    if (accumulators != nullptr) {
      QCONV_RETURN_IF_ERROR(
          tally.Add("the accumulators of", *accumulators, dump.accumulators));
    }
    QCONV_RETURN_IF_ERROR(
        tally.Add(is_input ? "input" : "tensor", *tensor, dump.tensors));
  }
  if (!dump.tensors.empty()) {
    std::cerr << "qconv: warning: the run lacks " << dump.tensors.size()
              << " of the dump's tensors, such as "
              << Quoted(dump.tensors.begin()->first) << '\n';
  }
  if (tally.compared == inputs) {
    return absl::InvalidArgumentError(
        absl::StrCat("--compare: the dump names no output of a node, such as ",
                     Quoted(tensors.back().tensor->name())));
  }
  std::cout << tally.first
            << "equal to the dump: " << tally.compared - tally.differing
            << " of " << tally.compared << " compared\n";
  if (tally.differing == 0) return absl::OkStatus();
  return absl::AbortedError("the run differs from the dump");
}

}  // namespace qconv::cli
