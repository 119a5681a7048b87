// The contract between the CPU drivers and the code of an instruction set.
//
// Every kernel multiplies 32-bit words. A word holds 32, 4, 2 or 1 elements,
// depending on the kernel, and a vector of weights holds one word for each of
// `lanes` output channels. A dense kernel broadcasts each source word to all
// lanes. A depthwise kernel reads a vector of source words, one per channel,
// each holding vertically adjacent taps.

#ifndef QCONV_KERNELS_CPU_CONV_MICROKERNEL_H_
#define QCONV_KERNELS_CPU_CONV_MICROKERNEL_H_

#include <cstdint>

#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

inline constexpr int kWordBytes = 4;
// The output channels of one job, on any instruction set.
inline constexpr int kMaxBlockChannels = 64;

// What a kernel's sums are.
enum class SumKind {
  kInteger,
  kFloat,
  // A count of unequal bits, from 0. The dot product is TileJob::initial less
  // twice that.
  kMismatches,
};

// Turns sums into output elements. The tables are per output channel, and are
// readable for kMaxBlockChannels + 1 entries past the last.
struct Epilogue {
  enum class Path {
    // Any layer, by way of memory.
    kGeneral,
    // In registers, to 8 bits: kOnnxRuntime. The terms are the scales, and
    // every product fits an int32.
    kFloatScale,
    // The same for kGemmlowp. The terms are the multipliers, the right shifts,
    // and one more than the left shifts, by which no sum overflows.
    kFixedPoint,
    // The same for both fixed-point roundings, where the kernel `floors`. The
    // terms are as SplitScale describes them.
    kSplitScale,
    // The same for binary layers whose output has the scale 1. The terms are
    // the scales and the offsets, and every value fits an int32.
    kFloatAffine,
    // In registers: float sums to FLOAT32, clamped to [low, high].
    kFloatClamp,
    // In registers: mismatches to BIT, 1 where the dot product is not negative.
    kSign,
  };

  static constexpr int kTerms = 3;

  Path path = Path::kGeneral;
  // Tables of 32-bit entries, for the paths that name them.
  const uint32_t* terms[kTerms] = {};
  DataType output_type = DataType::kInt32;
  Rounding rounding = Rounding::kOnnxRuntime;
  Activation activation = Activation::kNone;
  OutputRange range;
  float inverse_output_scale = 1;
  float low = 0;
  float high = 0;
  const float* scales = nullptr;
  // For binary layers.
  const float* offsets = nullptr;
  float output_scale = 1;
  const int32_t* multipliers = nullptr;
  // Negated, so that a positive one shifts right.
  const int32_t* right_shifts = nullptr;
  // For kMegEngine, which scales the bias apart from the sum.
  const int32_t* bias = nullptr;
  // For kFloat64.
  const double* wide_scales = nullptr;
};

// Memory that a later job will read. Kernels bring it to the level 2 cache at
// an even pace, from the front.
struct Upcoming {
  const uint8_t* next = nullptr;
  const uint8_t* end = nullptr;
};

// Some of the squares of a job in Winograd's form.
struct SquareRange {
  int first = 0;
  int end = 0;
};

// One block of output channels at a list of pixels that use the same taps.
struct TileJob {
  // Pixel p reads from source + source_offsets[p] and writes at
  // output + output_offsets[p].
  int pixels = 0;
  const uint8_t* source = nullptr;
  const int64_t* source_offsets = nullptr;
  uint8_t* output = nullptr;
  const int64_t* output_offsets = nullptr;

  // Each pixel sums `rows` x `columns` runs of `words` words. `rows` may be 0.
  // Steps are in bytes, and the weights of a run are contiguous.
  int rows = 0;
  int columns = 1;
  int64_t words = 0;
  int64_t source_row_step = 0;
  int64_t source_column_step = 0;
  // For depthwise kernels. The words of a dense run are contiguous.
  int64_t source_word_step = kWordBytes;
  const uint8_t* weights = nullptr;
  int64_t weight_row_step = 0;
  int64_t weight_column_step = 0;
  // May be null.
  Upcoming* upcoming = nullptr;

  // Exactly `channels` channels are written.
  int first_channel = 0;
  int channels = 0;
  // For a BIT output: the bytes to write, with zeros after the channels.
  int output_bytes = 0;
  // What the block's sums start from, in whole vectors.
  const uint32_t* initial = nullptr;
  // If set, pixel p also starts from pixel_sums[p] * pixel_sum_factors[lane].
  const uint32_t* pixel_sums = nullptr;
  const uint32_t* pixel_sum_factors = nullptr;
  // If set, 32-bit elements in the order of `output`. Needs Path::kGeneral.
  const uint8_t* full_bias = nullptr;
  const Epilogue* epilogue = nullptr;

  // For Winograd's form: memory for each term, of the block's vectors for each
  // square.
  uint8_t* products = nullptr;
  int64_t product_step = 0;
  // The squares whose last column of outputs is wanted, and those whose last
  // row is. The others need one column or row of terms less.
  SquareRange wide_squares;
  SquareRange tall_squares;
  // Whether the weights are too many to stay in the level 2 cache. Each term
  // then prefetches the next ones', in place of `upcoming`.
  bool streams_weights = false;
};

// Gathers the source vectors of a depthwise job: for each group of taps, for
// each column, the vectors that cover `channels`.
struct InterleaveJob {
  // The first channel of the block in the image's first pixel.
  const uint8_t* image = nullptr;
  int channels = 0;
  // Byte offsets into `image`, negative for padding. A group has as many row
  // offsets as a word has elements.
  const int64_t* row_offsets = nullptr;
  int64_t groups = 0;
  const int64_t* column_offsets = nullptr;
  int64_t columns = 0;
  // kMaxBlockChannels input elements that stand for zero.
  const uint8_t* padding = nullptr;
  DataType input_type = DataType::kUint8;
  uint8_t* destination = nullptr;
};

// The fewest pixels of a StreamJob.
inline constexpr int kStreamPixels = 12;
// A line of its output may end with this many vectors of the next pixel, so its
// weights and tables go on for as many, from the first channel again.
inline constexpr int kStreamOverlap = 3;

// Every output channel, at pixels that are evenly spaced in the source and
// adjacent in the output. The epilogue is one in registers.
struct StreamJob {
  int64_t pixels = 0;
  const uint8_t* source = nullptr;
  int64_t source_step = 0;
  // Each pixel sums `rows` runs of `words` words.
  int rows = 1;
  int64_t words = 0;
  int64_t source_row_step = 0;
  // The output channels, in whole vectors.
  int vectors = 0;
  // [row][word][vectors + kStreamOverlap].
  const uint8_t* weights = nullptr;
  const uint32_t* initial = nullptr;
  uint8_t* output = nullptr;
  const Epilogue* epilogue = nullptr;
};

struct MatrixKernels;

struct Microkernel {
  // Arithmetic, tile (pixels x channels, "c" elements a word), instruction set.
  const char* name = nullptr;
  int elements_per_word = 0;
  int lanes = 0;
  int max_vectors = 0;
  // Whether the weights of each word are followed by as many vectors of masks,
  // which select the bits that count.
  bool masked = false;
  // Whether it is KernelSet::small_groups.
  bool within_groups = false;
  // Whether source bytes are signed, for a processor that cannot mix signs.
  bool signed_source = false;
  // Whether its floats can round down, as Epilogue::Path::kSplitScale needs.
  bool floors = false;
  // The largest side of the taps that `slide` takes.
  int slide_side = 0;
  // For Winograd's form, the side of a square of outputs. That of its inputs,
  // weights and products is two more, and their terms go column by column.
  int square_side = 0;
  // Its time on this processor, over what CostOf3x3 was fitted to.
  double cost_factor = 1;

  void (*multiply)(const TileJob& job) = nullptr;

  // Dense kernels: converts input elements to the elements of words. 8-bit
  // elements become unsigned, INT8 by adding 128, unless `signed_source`.
  void (*convert)(const uint8_t* input, DataType input_type, int64_t count,
                  uint8_t* destination) = nullptr;
  // Dense kernels on bytes: sums each pixel's source over the first `run_bytes`
  // of each run.
  void (*sum_pixels)(const TileJob& job, int64_t run_bytes,
                     uint32_t* sums) = nullptr;
  // Depthwise kernels. Converts as `convert` does.
  void (*interleave)(const InterleaveJob& job) = nullptr;
  // Depthwise kernels on integers: `interleave` and `multiply` in one, for a
  // square of 3, 5 or 7 taps a side that are adjacent in `input`, a stride
  // there of 1 or 2, and an epilogue in registers. Of the source and its walk
  // it uses only `words`, which is that side.
  void (*slide)(const InterleaveJob& input, int stride,
                const TileJob& job) = nullptr;
  // Dense kernels on bytes: a faster `multiply` for shallow layers. May be
  // null.
  void (*stream)(const StreamJob& job) = nullptr;
  // Winograd's form: makes the terms of one square from its input pixels.
  void (*transform)(const uint8_t* const* pixels, DataType input_type,
                    int64_t channels, int64_t term_step,
                    uint8_t* terms) = nullptr;
  // In place of all the functions above. See matrix/matrix_job.h.
  const MatrixKernels* matrices = nullptr;
};

struct KernelPair {
  Microkernel dense;
  Microkernel depthwise;
};

struct BinaryKernels {
  Microkernel whole_words;
  // For groups that share a word or a vector.
  Microkernel masked;
};

// The two sides of a Quantize or a Dequantize, as flat arrays.
struct ScalingJob {
  const uint8_t* input = nullptr;
  DataType input_type = DataType::kFloat32;
  uint8_t* output = nullptr;
  DataType output_type = DataType::kInt8;
  int64_t count = 0;
  // Element i takes entry i % period of each table, which goes on repeating for
  // kMaxBlockChannels more. The period is at least as many.
  int64_t period = 0;
  const float* scales = nullptr;
  const int32_t* zero_points = nullptr;
  // For a Quantize.
  bool multiplies = false;
  bool ties_away = false;
  int min = 0;
  int max = 0;
};

struct ElementwiseKernels {
  void (*binarize)(const Binarize& layer, int64_t pixels, int64_t channels,
                   const uint8_t* input, uint8_t* output) = nullptr;
  // Quantizes or dequantizes, as the types say.
  void (*scale)(const ScalingJob& job) = nullptr;
};

struct KernelSet {
  // Bytes by signed bytes. Unset without an exact instruction for that.
  KernelPair bytes;
  // The same, for groups of one, two or four words and as many outputs as
  // inputs. Vector v has the block's channels v, 4 + v and so
  // on, and each reads its own group's words. May be unset.
  Microkernel small_groups;
  // `bytes` on a matrix unit, for the layers that suit it. Usually unset.
  Microkernel byte_matrices;
  // 16-bit elements, which hold any weight less its zero point.
  KernelPair shorts;
  // The same, for 3x3 taps, in squares of 2x2 and of 4x4 outputs. A job has a
  // source offset for each square, its output offsets in reverse order, and a
  // column for each term. Each may be unset.
  Microkernel winograd;
  Microkernel wide_winograd;
  KernelPair floats;
  BinaryKernels bits;
  ElementwiseKernels elementwise;
  // For the layers that have kernels of their own.
  VectorSet vectors = VectorSet::kPortable;
};

// Constants, so that naming them runs no instruction that the processor lacks.
extern const Microkernel kAmxKernel;
extern const KernelPair kAvx512VnniByteKernels;
extern const Microkernel kAvx512VnniGroupKernel;
extern const KernelPair kAvx512VnniShortKernels;
extern const Microkernel kAvx512VnniWinogradKernel;
extern const KernelSet kAvx512Kernels;
extern const BinaryKernels kAvx512PopcountKernels;
extern const KernelPair kAvxVnniKernels;
extern const KernelSet kAvx2Kernels;
extern const KernelPair kNeonDotKernels;
extern const BinaryKernels kNeonBitKernels;
extern const KernelSet kPortableKernels;

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_MICROKERNEL_H_
