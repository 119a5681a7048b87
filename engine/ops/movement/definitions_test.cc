// Compares the checks and the reference with each node's definition on the
// indices of `shape`, which knows nothing of images.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/reshape.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_movement.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using Index = std::vector<int64_t>;

Index Unravel(int64_t flat, const Index& shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) {
    index[axis] = flat % shape[axis];
  }
  return index;
}

int64_t Ravel(const Index& index, const Index& shape) {
  int64_t flat = 0;
  for (size_t i = 0; i < shape.size(); ++i) flat = flat * shape[i] + index[i];
  return flat;
}

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string At(const TensorView& tensor, const Index& i) {
  const Index& shape = tensor.info.shape;
  const int64_t flat =
      tensor.info.layout == Layout::kNc4hw4
          ? Ravel({i[0], i[1] / 4, i[2], i[3], i[1] % 4},
                  {shape[0], (shape[1] + 3) / 4, shape[2], shape[3], 4})
          : Ravel(i, shape);
  const int bytes = ElementBytes(tensor.info.data_type);
  const auto element = tensor.data.subspan(flat * bytes, bytes);
  return {element.begin(), element.end()};
}

struct Definition {
  Index shape;
  std::function<std::string(Index)> element;
};

template <typename Spec>
void ExpectDefined(decltype(&RandomPad) generator,
                   Definition (*define)(const Spec&,
                                        const std::vector<TensorView>&)) {
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 400; ++i) {
    const RandomCase test =
        generator(rng, {.elements = 200, .requantizes = false});
    SCOPED_TRACE(test.description);
    const auto model = Model::Create(test.spec, {});
    ASSERT_TRUE(model.ok()) << model.status();
    const auto outputs = RunReference(*model, test.inputs);
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    const TensorView output = outputs->front().view();
    const auto [shape, element] =
        define(std::get<Spec>(test.spec.nodes[0].layer), test.inputs);
    ASSERT_EQ(output.info.shape, shape);
    const Quantization& quantization = test.inputs[0].info.quantization;
    ASSERT_EQ(output.info.quantization.scales, quantization.scales);
    ASSERT_EQ(output.info.quantization.zero_points, quantization.zero_points);
    for (int64_t flat = 0; flat < Product(shape); ++flat) {
      const Index index = Unravel(flat, shape);
      ASSERT_EQ(At(output, index), element(index)) << "element " << flat;
    }
  }
}

Definition Concatenated(const ConcatenateSpec& spec,
                        const std::vector<TensorView>& inputs) {
  Index shape = inputs[0].info.shape;
  const size_t axis = (spec.axis + shape.size()) % shape.size();
  shape[axis] = 0;
  for (const TensorView& input : inputs) shape[axis] += input.info.shape[axis];
  return {shape, [&inputs, axis](Index index) {
            const TensorView* input = inputs.data();
            while (index[axis] >= input->info.shape[axis]) {
              index[axis] -= input++->info.shape[axis];
            }
            return At(*input, index);
          }};
}

std::string Encoded(float value, DataType type) {
  if (type == DataType::kFloat32) return BytesOf(value);
  if (type == DataType::kFloat16) return BytesOf(static_cast<_Float16>(value));
  return BytesOf(static_cast<int32_t>(value)).substr(0, ElementBytes(type));
}

Definition Padded(const PadSpec& spec, const std::vector<TensorView>& inputs) {
  const TensorInfo& info = inputs[0].info;
  Index shape = info.shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] += spec.before[i] + spec.after[i];
  }
  return {shape, [&](Index index) {
            for (size_t i = 0; i < index.size(); ++i) {
              index[i] -= spec.before[i];
              if (index[i] >= 0 && index[i] < info.shape[i]) continue;
              return Encoded(
                  spec.value.value_or(info.quantization.zero_point()),
                  info.data_type);
            }
            return At(inputs[0], index);
          }};
}

Definition Reshaped(const ReshapeSpec& spec,
                    const std::vector<TensorView>& inputs) {
  Index shape = spec.shape;
  shape.insert(shape.begin(), inputs[0].info.shape[0]);
  return {shape, [&inputs, shape](const Index& index) {
            return At(inputs[0],
                      Unravel(Ravel(index, shape), inputs[0].info.shape));
          }};
}

Definition Transposed(const TransposeSpec& spec,
                      const std::vector<TensorView>& inputs) {
  const size_t rank = spec.permutation.size();
  Index axes;
  Index shape;
  for (const int axis : spec.permutation) {
    axes.push_back(static_cast<int64_t>((axis + rank) % rank));
    shape.push_back(inputs[0].info.shape[axes.back()]);
  }
  return {shape, [&inputs, axes](const Index& index) {
            Index source(axes.size());
            for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = index[i];
            return At(inputs[0], source);
          }};
}

Definition Sliced(const SliceSpec& spec,
                  const std::vector<TensorView>& inputs) {
  Index shape = spec.sizes;
  shape.insert(shape.begin(), inputs[0].info.shape[0]);
  return {shape, [&](Index index) {
            for (size_t i = 0; i < spec.starts.size(); ++i) {
              const int64_t step = spec.steps.empty() ? 1 : spec.steps[i];
              index[i + 1] = spec.starts[i] + index[i + 1] * step;
            }
            return At(inputs[0], index);
          }};
}

TEST(MovementDefinitionTest, Concatenate) {
  ExpectDefined(RandomConcatenate, Concatenated);
}
TEST(MovementDefinitionTest, Pad) { ExpectDefined(RandomPad, Padded); }
TEST(MovementDefinitionTest, Reshape) {
  ExpectDefined(RandomReshape, Reshaped);
}
TEST(MovementDefinitionTest, Transpose) {
  ExpectDefined(RandomTranspose, Transposed);
}
TEST(MovementDefinitionTest, Slice) { ExpectDefined(RandomSlice, Sliced); }

}  // namespace
}  // namespace qconv::testing
