// A layer of a given shape with random weights, and a random batch for it.

#ifndef QCONV_BENCH_PROBLEM_H_
#define QCONV_BENCH_PROBLEM_H_

#include <cstdint>
#include <random>
#include <vector>

#include "engine/graph/spec.h"
#include "engine/tensor/tensor.h"
#include "kernels/cpu/aligned_buffer.h"
#include "workloads/layers.h"

namespace qconv::bench {

struct ProblemOptions {
  // Also the output's type. BIT makes a binary layer, and FLOAT32 a float one.
  DataType input_type = DataType::kUint8;
  // UINT8 weights get a zero point, INT8 ones do not.
  DataType weight_type = DataType::kInt8;
  Rounding rounding = Rounding::kOnnxRuntime;
};

// NHWC in and out, with a bias, and for integers non-zero zero points and
// per-channel weight scales. The first images are the same at every batch size.
class Problem {
 public:
  Problem(const LayerShape& shape, int batch, const ProblemOptions& options);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  const LayerShape& shape() const { return shape_; }
  int batch() const { return static_cast<int>(input_.info.shape[0]); }
  const TensorView& input() const { return input_; }
  const LayerSpec& layer() const { return layer_; }

 private:
  void MakeInt8Conv(const ProblemOptions& options, TensorView weights,
                    const WindowSpec& window);
  void MakeFloatConv(TensorView weights, const WindowSpec& window);
  void MakeBinaryConv(TensorView weights, const WindowSpec& window);

  std::mt19937_64 rng_{1};
  const LayerShape shape_;
  cpu::AlignedBuffer input_bytes_;
  std::vector<uint8_t> weight_bytes_;
  std::vector<uint8_t> bias_bytes_;
  TensorView input_;
  LayerSpec layer_;
};

}  // namespace qconv::bench

#endif  // QCONV_BENCH_PROBLEM_H_
