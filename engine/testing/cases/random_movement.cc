#include "engine/testing/cases/random_movement.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/reshape.h"
#include "engine/ops/movement/resize.h"
#include "engine/ops/movement/resize_bilinear.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/operators.h"
#include "engine/ops/reductions/arg_max.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class MovementGenerator : CaseGenerator {
 public:
  MovementGenerator(std::mt19937& rng, const MovementDraw& draw,
                    std::optional<int> rank = std::nullopt)
      : CaseGenerator(rng, {}),
        options_(draw),
        rank_(rank.value_or(Pick({2, 3, 4, 4, 4, 4, 5, Between(2, 8)}))) {
    TensorInfo& info = input_.info;
    info.data_type =
        OneIn(2) ? Pick8Bit()
                 : Pick({DataType::kInt16, DataType::kInt32, DataType::kInt64,
                         DataType::kFloat16, DataType::kFloat32});
    if (rank_ == 4) info.layout = PickLayout();
    info.shape.assign(rank_, 1);
    int room = static_cast<int>(draw.elements);
    for (const int axis : Shuffled(rank_)) {
      const int size = Pick({Between(1, 5), Between(2, 4), Between(1, 40),
                             16 * Between(1, 3), Between(1, room)});
      info.shape[axis] = std::min(size, room);
      room /= static_cast<int>(info.shape[axis]);
    }
    info.shape[0] = Pick({1, 1, 2, 3});
    info.quantization = DrawQuantization();
    FillBytes(input_);
  }

  RandomCase DrawConcatenate() && {
    const int axis = Between(1, rank_ - 1);
    ConcatenateSpec spec = {
        .axis = OneIn(3) ? axis - rank_ : axis,
        .arithmetic = Pick({Arithmetic::kUnspecified, Arithmetic::kLiteRt})};
    const bool requantizes =
        options_.requantizes && Is8Bit(input_.info.data_type) && OneIn(2);
    if (requantizes && OneIn(2)) spec.output.quantization = DrawQuantization();
    if (requantizes && OneIn(4)) spec.output.max = 100;
    std::vector<TensorView> others(
        options_.inputs.value_or(Pick({1, 2, 2, 3, 5})) - 1, input_);
    std::string description = absl::StrCat("concatenate on ", spec.axis);
    for (TensorView& other : others) {
      if (OneIn(2)) other.info.shape[axis] = Between(1, 6);
      if (requantizes && OneIn(2)) other.info.quantization = DrawQuantization();
      FillBytes(other);
      absl::StrAppend(&description, "; ", Describe(other));
    }
    RandomCase result = Done(spec, description, /*open=*/OneIn(2));
    result.inputs[0].info.name = result.spec.inputs[0].name;
    for (TensorView& other : others) {
      other.info.name = absl::StrCat("input", result.inputs.size());
      result.spec.inputs.push_back(other.info);
      result.spec.nodes[0].inputs.push_back(other.info.name);
      result.inputs.push_back(std::move(other));
    }
    return result;
  }

  RandomCase DrawPad() && {
    if (input_.info.data_type == DataType::kInt64) Retype(DataType::kInt32);
    PadSpec spec = {.before = {0}, .after = {0}};
    const int rarity = std::max(2, rank_ - 2);
    for (int axis = 1; axis < rank_; ++axis) {
      spec.before.push_back(OneIn(rarity) ? Between(1, 4) : 0);
      spec.after.push_back(OneIn(rarity) ? Between(1, 4) : 0);
    }
    if (OneIn(2)) {
      const DataType type = input_.info.data_type;
      spec.value = static_cast<float>(Is8Bit(type) ? PickZeroPoint(type)
                                                   : Between(-2000, 2000));
    }
    return Done(spec, absl::StrCat("pad ", Text(spec.before), Text(spec.after)),
                /*open=*/OneIn(2));
  }

  RandomCase DrawReshape() && {
    ReshapeSpec spec;
    spec.shape.assign(Pick({1, 2, 3, 3, 3, Between(1, 7)}), 1);
    int64_t rest = Product(std::span(input_.info.shape).subspan(1));
    for (int64_t factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) {
        spec.shape[Between(1, static_cast<int>(spec.shape.size())) - 1] *=
            factor;
      }
    }
    if (spec.shape.size() == 3)
      spec.layout = Pick({Layout::kNhwc, Layout::kNchw});
    return Done(
        spec, absl::StrCat("reshape to ", Text(spec.shape), Text(spec.layout)),
        /*open=*/OneIn(2));
  }

  RandomCase DrawTranspose() && {
    TransposeSpec spec = {.permutation = {0}};
    for (const int axis : Shuffled(rank_)) {
      spec.permutation.push_back(OneIn(8) ? axis - rank_ : axis);
    }
    if (rank_ == 4) spec.layout = Pick({Layout::kNhwc, Layout::kNchw});
    return Done(
        spec,
        absl::StrCat("transpose ", Text(spec.permutation), Text(spec.layout)),
        /*open=*/false);
  }

  RandomCase DrawSlice() && {
    SliceSpec spec;
    const bool steps = OneIn(2);
    for (int axis = 1; axis < rank_; ++axis) {
      const int length = static_cast<int>(input_.info.shape[axis]);
      const int step = steps ? Pick({1, 1, -1, 2, -3}) : 1;
      const int most = 1 + (length - 1) / std::abs(step);
      const int size = OneIn(2) ? most : Between(1, most);
      const int reach = (size - 1) * std::abs(step);
      spec.starts.push_back(Between(0, length - 1 - reach) +
                            (step < 0 ? reach : 0));
      spec.sizes.push_back(size);
      if (steps) spec.steps.push_back(step);
    }
    return Done(spec,
                absl::StrCat("slice ", Text(spec.starts), Text(spec.sizes),
                             Text(spec.steps)),
                /*open=*/false);
  }

  RandomCase DrawResize() && {
    ResizeSpec spec;
    DrawGrid(spec);
    spec.nearest = static_cast<Nearest>(Between(0, 4));
    if (spec.arithmetic != Arithmetic::kUnspecified) {
      spec.nearest = spec.coordinates == Coordinates::kAsymmetric
                         ? Nearest::kFloor
                         : Nearest::kTiesUp;
    }
    return Done(spec,
                absl::StrCat("resize ", Text(spec.sizes), Text(spec.scales),
                             "; coordinates ", spec.coordinates, "; nearest ",
                             spec.nearest, "; ", Text(spec.arithmetic)),
                /*open=*/OneIn(2));
  }

  RandomCase DrawResizeBilinear() && {
    DrawNumbers();
    ResizeBilinearSpec spec;
    DrawGrid(spec);
    spec.truncate = Is8Bit(input_.info.data_type) &&
                    spec.arithmetic == Arithmetic::kUnspecified && OneIn(2);
    return Done(
        spec,
        absl::StrCat("resize_bilinear ", Text(spec.sizes), Text(spec.scales),
                     "; ", Text(spec.coordinates), "; ", Text(spec.arithmetic),
                     "; truncate ", spec.truncate),
        /*open=*/OneIn(2));
  }

  RandomCase DrawArgMax() && {
    DrawNumbers();
    const ArgMaxSpec spec = {
        .axis = Between(1, rank_ - 1) - (OneIn(3) ? rank_ : 0),
        .keep_axis = OneIn(2),
        .data_type = Pick({DataType::kUnspecified, DataType::kInt32}),
        .smallest = OneIn(2),
        .last = OneIn(2),
        .skip_nan = OneIn(2)};
    return Done(
        spec,
        absl::StrCat("arg_max on ", spec.axis, "; keep_axis ", spec.keep_axis,
                     "; ", Text(spec.data_type), "; smallest ", spec.smallest,
                     "; last ", spec.last, "; skip_nan ", spec.skip_nan),
        /*open=*/spec.keep_axis && OneIn(2));
  }

 private:
  // The fields that both kinds of resizing have.
  template <typename Spec>
  void DrawGrid(Spec& spec) {
    const ImageShape image = DimensionsOf(input_.info).image;
    const bool by_scale = OneIn(2);
    for (const int64_t side : {image.height, image.width}) {
      const int size = Between(1, 2 * static_cast<int>(side) + 6);
      if (by_scale) {
        spec.scales.push_back(Pick(
            {1.F, 2.F, 3.F,
             (static_cast<float>(size) + 0.3F) / static_cast<float>(side)}));
      } else {
        spec.sizes.push_back(size);
      }
    }
    const bool onnx = OneIn(2);
    spec.coordinates = static_cast<Coordinates>(Between(1, onnx ? 4 : 3));
    if (!onnx)
      spec.arithmetic = Pick({Arithmetic::kLiteRt, Arithmetic::kXnnpack});
  }

  void Retype(DataType type) {
    input_.info.data_type = type;
    input_.info.quantization = DrawQuantization();
    FillBytes(input_);
  }

  // For a node that computes with its input. Floats may tie, or be special.
  void DrawNumbers() {
    Retype(OneIn(3) ? PickFloat() : Pick8Bit());
    const DataType type = input_.info.data_type;
    if (Is8Bit(type)) {
      if (OneIn(8)) input_.info.quantization.scales = {Pick({1e-42F, 1e37F})};
      return;
    }
    const int rarity = Pick({2, 30, 1'000'000});
    FillFloats(input_, [&](int64_t /*index*/) {
      if (OneIn(rarity)) return SpecialFloat(type);
      return ties_ ? static_cast<float>(Between(-2, 2)) : 8 * Fraction();
    });
  }

  // The axes of a tensor of `rank`, but for the batch.
  std::vector<int> Shuffled(int rank) {
    std::vector<int> axes(rank - 1);
    std::iota(axes.begin(), axes.end(), 1);
    for (int i = 1; i < rank - 1; ++i) std::swap(axes[i], axes[Between(0, i)]);
    return axes;
  }

  Quantization DrawQuantization() {
    const DataType type = input_.info.data_type;
    if (!Is8Bit(type)) return {};
    return {
        {ScaleNear(Pick({0.05, 0.1}))}, {PickZeroPoint(type)}, std::nullopt};
  }

  // If `open`, the model leaves the input's height and width to the request.
  RandomCase Done(LayerSpec layer, const std::string& description, bool open) {
    RandomCase result = Finish(std::move(layer), description);
    if (!open) result.spec.inputs[0].shape = result.inputs[0].info.shape;
    return result;
  }

  const MovementDraw options_;
  const int rank_;
};

}  // namespace

RandomCase RandomConcatenate(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawConcatenate();
}

RandomCase RandomPad(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawPad();
}

RandomCase RandomReshape(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawReshape();
}

RandomCase RandomTranspose(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawTranspose();
}

RandomCase RandomSlice(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawSlice();
}

RandomCase RandomResize(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw, /*rank=*/4).DrawResize();
}

RandomCase RandomResizeBilinear(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw, /*rank=*/4).DrawResizeBilinear();
}

RandomCase RandomArgMax(std::mt19937& rng, const MovementDraw& draw) {
  return MovementGenerator(rng, draw).DrawArgMax();
}

}  // namespace qconv::testing
