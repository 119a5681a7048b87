// What the random cases of every layer are drawn with.

#ifndef QCONV_ENGINE_TESTING_CASES_CASE_GENERATOR_H_
#define QCONV_ENGINE_TESTING_CASES_CASE_GENERATOR_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/graph/spec.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/window.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {

class Dice {
 public:
  explicit Dice(std::mt19937& rng) : rng_(rng) {}

  // From `low` to `high`, the same with every standard library.
  int Between(int low, int high) {
    const uint64_t count = int64_t{high} - low + 1;
    return static_cast<int>(low + static_cast<int64_t>(rng_() % count));
  }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, static_cast<int>(choices.size()) - 1)];
  }
  Layout PickLayout() {
    return Pick({Layout::kNhwc, Layout::kNhwc, Layout::kNchw, Layout::kNc4hw4});
  }
  DataType Pick8Bit() { return Pick({DataType::kInt8, DataType::kUint8}); }
  DataType PickFloat() {
    return Pick({DataType::kFloat32, DataType::kFloat32, DataType::kFloat16});
  }
  int PickZeroPoint(DataType type) {
    return OneIn(4) ? Pick({Lowest(type), Highest(type), Lowest(type) + 128})
                    : Between(Lowest(type), Highest(type));
  }

  // From -1 to 1, with every bit of a float32 in use.
  float Fraction() {
    return static_cast<float>(Between(-(1 << 30), 1 << 30)) * 0x1p-30F;
  }
  // A value of `type` that is easily mishandled.
  float SpecialFloat(DataType type);

 private:
  std::mt19937& rng_;
};

// Draws one case, a part at a time. Sizes are small by default so that a test
// can afford thousands of cases on the reference.
class CaseGenerator : protected Dice {
 protected:
  struct Axis {
    int taps, stride, dilation, pad_before, pad_after, input, output;
  };

  CaseGenerator(std::mt19937& rng, const ConvDraw& draw)
      : Dice(rng), draw_(draw) {}

  // Near `scale`, and a power of two in a case that is to have ties.
  float ScaleNear(double scale);

  // Gives `tensor` zeroed bytes that the case owns.
  std::vector<uint8_t>& Allocate(TensorView& tensor);
  void FillBytes(TensorView& tensor);
  // Sets each element, spare lanes included, to `value(index)`.
  void FillFloats(TensorView& tensor, absl::FunctionRef<float(int64_t)> value);

  // A convolution's window, channels and batch.
  void DrawShape();
  // Tensors for that shape.
  TensorInfo InputInfo(DataType type, Layout layout) const;
  TensorInfo WeightsInfo(DataType type);
  TensorInfo BiasInfo(DataType type);
  double depth() const {
    return static_cast<double>(y_.taps) * x_.taps * group_inputs_;
  }

  // Gives an 8-bit `output` a zero point, a scale near `scale`, and maybe a
  // clamp.
  void DrawOutputRange(double scale, OutputSpec& output);

  static std::string Describe(const std::optional<TensorView>& tensor);
  std::string DescribeShape() const;

  // The case of `layer` on `input_`.
  RandomCase Finish(LayerSpec layer, const std::string& description,
                    double tolerance = 0);

  // The same with a fixed size, and with `other` as a second input if it is
  // set.
  RandomCase FinishFixed(LayerSpec layer, const std::string& description,
                         std::optional<TensorView> other = std::nullopt);

  // 8-bit with a quantization, or floats from -4 to 4. 4-D is `layout`.
  TensorView DrawTensor(DataType type, std::vector<int64_t> shape,
                        Layout layout = Layout::kNhwc);
  // Replaces one in `count` elements of a float `tensor` by special values.
  void AddSpecialFloats(TensorView& tensor, int count);

  ConvDraw draw_;
  const bool ties_ = OneIn(3);
  TensorView input_;
  WindowSpec window_;
  Axis y_ = {};
  Axis x_ = {};
  int batch_ = 1;
  int groups_ = 1;
  int group_inputs_ = 1;
  int channels_ = 1;

 private:
  Axis DrawAxis(std::optional<int> size, std::optional<int> taps);

  RandomCase case_;
};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_CASE_GENERATOR_H_
