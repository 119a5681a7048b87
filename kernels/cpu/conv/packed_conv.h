// A convolution's weights and constants in the form that one kernel reads.

#ifndef QCONV_KERNELS_CPU_CONV_PACKED_CONV_H_
#define QCONV_KERNELS_CPU_CONV_PACKED_CONV_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/amx/tap_group.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// Output channels that one job computes. Its weights are
// [row][column][word][vector][lane].
struct ChannelBlock {
  int first_channel = 0;
  int channels = 0;
  int vectors = 0;
  // The words that it reads of each pixel, or of each row of taps. Where they
  // reach into other groups, the weights are zero.
  int first_word = 0;
  int64_t words = 0;
  int64_t weights_offset = 0;
};

// The taps [first, end) of one axis.
struct TapRange {
  int first = 0;
  int end = 0;

  int size() const { return end - first; }
};

// One channel's entry of each of Epilogue::terms.
using ChannelTerms = std::array<uint32_t, Epilogue::kTerms>;

inline ChannelTerms FloatTerms(float first, float second = 0, float third = 0) {
  return std::bit_cast<ChannelTerms>(std::array{first, second, third});
}

struct PackedConv {
  enum class Form {
    // Rows and columns are those of the kernel; words run over channels.
    kDense,
    // For a channel count that would leave each tap's last word part empty,
    // or for a stream: there is one column, whose words run over a whole row of
    // taps.
    kDenseRows,
    // A row is a word's worth of kernel rows, and has one column, whose words
    // run over the kernel's columns.
    kDepthwise,
    // As kDense, but words run over the channels of each lane's own group.
    kSmallGroups,
    // For a matrix unit: rows and columns count tap groups, and words run over
    // one.
    kTapGroups,
    // As kDense, with the terms of winograd.h for taps.
    kWinograd,
  };

  // Chooses the form and the blocks, none of which crosses a multiple of `span`
  // output channels. A block reads the inputs of every group that it touches.
  PackedConv(const ConvShape& shape, const Microkernel& kernel, int span);

  // Whether Microkernel::slide runs it.
  bool slides() const {
    const int side = shape.x.taps;
    return side >= 3 && side <= kernel.slide_side && side % 2 == 1 &&
           shape.y.taps == side && shape.x.dilation == 1 &&
           shape.x.stride <= 2 && epilogue.path != Epilogue::Path::kGeneral;
  }

  int rows() const;
  int columns() const;
  int64_t vector_bytes() const { return int64_t{kernel.lanes} * kWordBytes; }
  // The weights that `block` has for one source word.
  int64_t WordWeightBytes(const ChannelBlock& block) const {
    return block.vectors * vector_bytes() * (kernel.masked ? 2 : 1);
  }
  int64_t InputPixelBytes() const {
    return PixelBytes(input_type, shape.input_channels());
  }
  // An input pixel in the kernel's elements.
  int64_t SourcePixelBytes() const {
    if (input_type == DataType::kBit) return InputPixelBytes();
    return int64_t{shape.input_channels()} * kWordBytes /
           kernel.elements_per_word;
  }
  int64_t OutputPixelBytes() const {
    return PixelBytes(epilogue.output_type, shape.output_channels());
  }
  // Where `channel` starts in an output pixel. For BIT it is a multiple of 8,
  // or the end.
  int64_t OutputOffset(int channel) const {
    if (channel == shape.output_channels()) return OutputPixelBytes();
    if (epilogue.output_type == DataType::kBit) return channel / 8;
    return PixelBytes(epilogue.output_type, channel);
  }
  // The length of a table that is per output channel.
  int64_t table_size() const {
    return shape.output_channels() + kMaxBlockChannels + 1;
  }

  // `values`, repeated up to table_size().
  template <typename T>
  AlignedVector<T> Table(const std::vector<T>& values) const {
    AlignedVector<T> table(table_size());
    std::ranges::copy(values, table.begin());
    if (!values.empty()) Repeat(std::span(table), values.size());
    return table;
  }

  // Gives the epilogue a path in registers. `terms_of(channel)` returns its
  // ChannelTerms.
  template <typename TermsOf>
  void PackTerms(Epilogue::Path path, TermsOf terms_of) {
    epilogue.path = path;
    std::vector<ChannelTerms> all(shape.output_channels());
    for (int channel = 0; channel < shape.output_channels(); ++channel)
      all[channel] = terms_of(channel);
    std::vector<uint32_t> entries(all.size());
    for (int i = 0; i < Epilogue::kTerms; ++i) {
      for (size_t channel = 0; channel < all.size(); ++channel)
        entries[channel] = all[channel][i];
      terms[i] = Table(entries);
      epilogue.terms[i] = terms[i].data();
    }
  }

  // The memory that it holds once it is filled.
  int64_t SizeBytes() const;

  // Fills `weights` from OHWI `source`, through `convert(weight, channel)`.
  template <typename Element, typename Source, typename Convert>
  void PackWeights(const Source* source, Convert convert);

  // Fills `stream_weights` from `weights`, if the layer is one that gains.
  // Needs the epilogue.
  void PackStreamWeights();

  // Fills `tap_marks`.
  void MarkTaps();

  // Fills `initial` and `tap_prefixes`. A sum starts from bias(channel) plus
  // tap_term(channel, tap) for each tap that lies on the image.
  template <typename BiasOf, typename TapTerm>
  void PackInitialSums(BiasOf bias, TapTerm tap_term);

  // What the sums of `block` start from where only the taps `y` by `x` are
  // multiplied. May use `scratch`, of kMaxBlockChannels entries.
  const uint32_t* InitialSums(const ChannelBlock& block, TapRange y, TapRange x,
                              uint32_t* scratch) const;

  ConvShape shape;
  Microkernel kernel;
  Form form = Form::kDense;
  // For Form::kTapGroups.
  TapGroup tap_group;
  std::vector<ChannelBlock> blocks;
  int64_t weight_bytes = 0;
  AlignedBuffer weights;
  // StreamJob::weights, or empty.
  AlignedVector<uint8_t> stream_weights;

  DataType input_type = DataType::kUint8;
  // Whether the input already consists of the kernel's words.
  bool reads_input_in_place = false;
  // The input element that stands for zero, for a pixel or a block.
  AlignedVector<uint8_t> padding;

  // With every tap on the image.
  AlignedVector<uint32_t> initial;
  // [y.taps + 1][x.taps + 1][channel]: the tap terms above and left of each
  // position. Empty if all are zero.
  std::vector<uint32_t> tap_prefixes;
  // TileJob::pixel_sum_factors, or empty.
  AlignedVector<uint32_t> pixel_sum_factors;
  // MatrixJob::tap_marks, or empty.
  AlignedVector<uint8_t> tap_marks;

  // Points into the tables below, which a move leaves in place.
  Epilogue epilogue;
  AlignedVector<uint32_t> terms[Epilogue::kTerms];
  AlignedVector<float> scales;
  AlignedVector<float> offsets;
  AlignedVector<int32_t> multipliers;
  AlignedVector<int32_t> right_shifts;
  AlignedVector<int32_t> bias;
  AlignedVector<double> wide_scales;

 private:
  // Fills `values` with copies of its first `period` entries.
  template <typename T>
  static void Repeat(std::span<T> values, size_t period) {
    for (size_t i = period; i < values.size(); ++i) {
      values[i] = values[i - period];
    }
  }

  // Where the weights of one tap start among the elements of a lane.
  int64_t FirstElement(const ChannelBlock& block, int channel, int y,
                       int x) const;
};

// Writes `count` elements from position `first` of a lane, whose words are
// `word_step` elements apart.
template <typename Element>
void ScatterWords(const Element* elements, int64_t count, int64_t first,
                  int64_t word_step, Element* lane) {
  constexpr int kPerWord = kWordBytes / sizeof(Element);
  int64_t i = 0;
  const auto copy_up_to = [&](int64_t end) {
    for (; i < end; ++i) {
      lane[(first + i) / kPerWord * word_step + (first + i) % kPerWord] =
          elements[i];
    }
  };
  copy_up_to(std::min(count, -first & (kPerWord - 1)));
  for (int64_t word = (first + i) / kPerWord; i + kPerWord <= count;
       i += kPerWord) {
    std::memcpy(lane + word++ * word_step, elements + i, kWordBytes);
  }
  copy_up_to(count);
}

template <typename Element, typename Source, typename Convert>
void PackedConv::PackWeights(const Source* source, Convert convert) {
  constexpr int kPerWord = kWordBytes / sizeof(Element);
  auto* const packed =
      reinterpret_cast<Element*>(weights.Reserve(weight_bytes));
  std::fill_n(packed, weight_bytes / sizeof(Element), Element{});
  const int height = form == Form::kWinograd ? rows() : shape.y.taps;
  const int width = form == Form::kWinograd ? columns() : shape.x.taps;
  const int64_t inputs = shape.group_inputs;
  const int64_t depth = inputs * height * width;
  // One channel's. Converted by themselves they fill vectors.
  std::vector<Element> converted(depth);
  for (const ChannelBlock& block : blocks) {
    const int64_t word_step = int64_t{block.vectors} * kernel.lanes * kPerWord;
    for (int c = 0; c < block.channels; ++c) {
      const int channel = block.first_channel + c;
      const int lane = kernel.within_groups ? c % block.vectors * kernel.lanes +
                                                  c / block.vectors
                                            : c;
      Element* const lane_weights =
          packed + block.weights_offset / kWordBytes * kPerWord +
          lane * kPerWord;
      [=](Element* __restrict to) {
        for (int64_t i = 0; i < depth; ++i)
          to[i] = static_cast<Element>(convert(source[i], channel));
      }(converted.data());
      source += depth;
      const Element* next = converted.data();
      for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x, next += inputs) {
          ScatterWords(next, inputs, FirstElement(block, channel, y, x),
                       word_step, lane_weights);
        }
      }
    }
  }
}

template <typename BiasOf, typename TapTerm>
void PackedConv::PackInitialSums(BiasOf bias_of, TapTerm tap_term) {
  const int64_t column_step = shape.output_channels();
  const int64_t row_step = (shape.x.taps + 1) * column_step;
  tap_prefixes.assign((shape.y.taps + 1) * row_step, 0);
  initial.assign(table_size(), 0);
  bool any_term = false;
  for (int channel = 0; channel < shape.output_channels(); ++channel) {
    uint32_t total = 0;
    for (int y = 0; y < shape.y.taps; ++y) {
      uint32_t* above = &tap_prefixes[y * row_step + channel];
      uint32_t in_row = 0;
      for (int x = 0; x < shape.x.taps; ++x) {
        in_row += tap_term(channel, int64_t{y} * shape.x.taps + x);
        any_term |= in_row != 0;
        above += column_step;
        total = above[row_step] = *above + in_row;
      }
    }
    initial[channel] = bias_of(channel) + total;
  }
  Repeat(std::span(initial), shape.output_channels());
  if (!any_term) tap_prefixes = std::vector<uint32_t>();
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_PACKED_CONV_H_
