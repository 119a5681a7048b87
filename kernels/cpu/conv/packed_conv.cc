#include "kernels/cpu/conv/packed_conv.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/integers.h"

namespace qconv::cpu {
namespace {

// On Zen 5 deeper layers gain nothing from Microkernel::stream.
constexpr int64_t kMostStreamWords = 48;

PackedConv::Form ChooseForm(const ConvShape& shape, const Microkernel& kernel) {
  if (kernel.interleave != nullptr) return PackedConv::Form::kDepthwise;
  if (kernel.within_groups) return PackedConv::Form::kSmallGroups;
  if (kernel.matrices != nullptr) return PackedConv::Form::kTapGroups;
  if (kernel.transform != nullptr) return PackedConv::Form::kWinograd;
  const bool leaves_gaps =
      shape.x.taps > 1 && shape.group_inputs % kernel.elements_per_word != 0;
  // A register tile of one vector has too few sums to keep the multipliers
  // busy.
  const bool streams_better = kernel.stream != nullptr && shape.x.taps > 1 &&
                              shape.output_channels() == kernel.lanes &&
                              shape.depth() <= kMostStreamWords * kWordBytes;
  return kernel.convert != nullptr && shape.groups == 1 &&
                 (leaves_gaps || streams_better)
             ? PackedConv::Form::kDenseRows
             : PackedConv::Form::kDense;
}

// Covers `count` channels from `first` with the fewest blocks, as equal as can
// be, since a narrow block multiplies less for each source word that it loads.
void AppendBlocks(int first, int count, int lanes, int max_vectors,
                  std::vector<ChannelBlock>& blocks) {
  for (const int end = first + count; first < end;) {
    const int64_t vectors_left = CeilDiv(end - first, lanes);
    const auto vectors = static_cast<int>(
        CeilDiv(vectors_left, CeilDiv(vectors_left, max_vectors)));
    const int channels = std::min(vectors * lanes, end - first);
    blocks.push_back(
        {.first_channel = first, .channels = channels, .vectors = vectors});
    first += channels;
  }
}

}  // namespace

PackedConv::PackedConv(const ConvShape& shape, const Microkernel& kernel,
                       int span)
    : shape(shape), kernel(kernel), form(ChooseForm(shape, kernel)) {
  const int outputs = shape.output_channels();
  if (form == Form::kDepthwise || form == Form::kSmallGroups) {
    span = kernel.max_vectors * kernel.lanes;
  }
  if (form == Form::kTapGroups) tap_group = TapGroup::For(shape);
  for (int first = 0; first < outputs; first += span) {
    AppendBlocks(first, std::min(span, outputs - first), kernel.lanes,
                 kernel.max_vectors, blocks);
  }

  const int per_word = kernel.elements_per_word;
  for (ChannelBlock& block : blocks) {
    if (form == Form::kDepthwise) {
      block.words = shape.x.taps;
    } else if (form == Form::kSmallGroups) {
      block.vectors = kernel.max_vectors;
      block.first_word = block.first_channel / per_word;
      block.words = shape.group_inputs / per_word;
    } else if (form == Form::kTapGroups) {
      block.words = tap_group.bytes / kWordBytes;
    } else if (form == Form::kDenseRows) {
      block.words =
          CeilDiv(int64_t{shape.x.taps} * shape.group_inputs, per_word);
    } else {
      const int first_group = block.first_channel / shape.group_outputs;
      const int64_t end_group =
          CeilDiv(block.first_channel + block.channels, shape.group_outputs);
      block.first_word = first_group * shape.group_inputs / per_word;
      block.words =
          CeilDiv(end_group * shape.group_inputs, per_word) - block.first_word;
    }
    block.weights_offset = weight_bytes;
    weight_bytes = SaturatingSum(
        weight_bytes, SaturatingProduct({rows(), columns(), block.words,
                                         WordWeightBytes(block)}));
  }
}

int PackedConv::rows() const {
  if (form == Form::kWinograd) return kernel.square_side + 2;
  const int joined =
      form == Form::kDepthwise ? kernel.elements_per_word : tap_group.rows;
  return static_cast<int>(CeilDiv(shape.y.taps, joined));
}

int PackedConv::columns() const {
  if (form == Form::kWinograd) return kernel.square_side + 2;
  if (form == Form::kTapGroups) return shape.x.taps / tap_group.columns;
  return form == Form::kDense || form == Form::kSmallGroups ? shape.x.taps : 1;
}

void PackedConv::MarkTaps() {
  tap_marks.assign(tap_group.bytes * rows() * columns(), 0);
  for (int y = 0; y < shape.y.taps; ++y) {
    for (int x = 0; x < shape.x.taps; ++x) {
      std::fill_n(&tap_marks[FirstElement(blocks.front(), 0, y, x)],
                  shape.group_inputs, 1);
    }
  }
}

int64_t PackedConv::SizeBytes() const {
  constexpr int kTables = 8 + Epilogue::kTerms;
  const int64_t tables = kTables + (shape.y.taps + 1) * (shape.x.taps + 1);
  const auto block_bytes =
      static_cast<int64_t>(blocks.size() * sizeof(ChannelBlock));
  return SaturatingSum(weight_bytes,
                       (tables * table_size() + shape.input_channels()) * 4 +
                           block_bytes + std::ssize(stream_weights) +
                           std::ssize(tap_marks));
}

void PackedConv::PackStreamWeights() {
  // Of a 48 KiB level 1 cache.
  constexpr int64_t kMostBytes = 32 << 10;
  const int64_t words = rows() * blocks.front().words;
  const bool pointwise =
      shape.taps() == 1 && shape.y.pad_before + shape.y.pad_after +
                                   shape.x.pad_before + shape.x.pad_after ==
                               0;
  if (kernel.stream == nullptr || epilogue.path == Epilogue::Path::kGeneral ||
      shape.groups != 1 || !pixel_sum_factors.empty() ||
      !(pointwise || form == Form::kDenseRows) ||
      shape.output_channels() % kernel.lanes != 0 ||
      weight_bytes > kMostBytes || words > kMostStreamWords) {
    return;
  }
  const int64_t pixel_bytes = int64_t{shape.output_channels()} * kWordBytes;
  const int64_t word_bytes = pixel_bytes + kStreamOverlap * vector_bytes();
  stream_weights.resize(words * word_bytes);
  for (int64_t word = 0; word < words; ++word) {
    uint8_t* const vectors = &stream_weights[word * word_bytes];
    for (const ChannelBlock& block : blocks) {
      const int64_t bytes = WordWeightBytes(block);
      std::copy_n(weights.data() + block.weights_offset + word * bytes, bytes,
                  vectors + int64_t{block.first_channel} * kWordBytes);
    }
    Repeat(std::span(vectors, word_bytes), pixel_bytes);
  }
}

int64_t PackedConv::FirstElement(const ChannelBlock& block, int channel, int y,
                                 int x) const {
  const int per_word = kernel.elements_per_word;
  switch (form) {
    case Form::kDepthwise:
      return (y / per_word * block.words + x) * per_word + y % per_word;
    case Form::kDenseRows:
      return y * block.words * per_word + int64_t{x} * shape.group_inputs;
    case Form::kSmallGroups:
      return (int64_t{y} * shape.x.taps + x) * shape.group_inputs;
    case Form::kTapGroups:
      return (y / tap_group.rows * columns() + x / tap_group.columns) *
                 tap_group.bytes +
             int64_t{y % tap_group.rows * tap_group.columns +
                     x % tap_group.columns} *
                 shape.group_inputs;
    case Form::kDense:
    case Form::kWinograd:
      break;
  }
  const int64_t tap = int64_t{y} * columns() + x;
  const int first_input = channel / shape.group_outputs * shape.group_inputs;
  return (tap * block.words - block.first_word) * per_word + first_input;
}

const uint32_t* PackedConv::InitialSums(const ChannelBlock& block, TapRange y,
                                        TapRange x, uint32_t* scratch) const {
  const uint32_t* const whole = &initial[block.first_channel];
  if (tap_prefixes.empty() ||
      (y.size() == shape.y.taps && x.size() == shape.x.taps)) {
    return whole;
  }
  const auto prefix = [&](int64_t row, int64_t column) {
    return &tap_prefixes[(row * (shape.x.taps + 1) + column) *
                             shape.output_channels() +
                         block.first_channel];
  };
  const uint32_t* const all = prefix(shape.y.taps, shape.x.taps);
  const uint32_t* const through = prefix(y.end, x.end);
  const uint32_t* const above = prefix(y.first, x.end);
  const uint32_t* const left = prefix(y.end, x.first);
  const uint32_t* const corner = prefix(y.first, x.first);
  uint32_t* __restrict const sums = scratch;
  for (int i = 0, count = block.channels; i < count; ++i) {
    sums[i] = whole[i] - all[i] + through[i] - above[i] - left[i] + corner[i];
  }
  return scratch;
}

}  // namespace qconv::cpu
