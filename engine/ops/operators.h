// The list of operators. Each has one header beside this one, which declares:
//
//   struct NameSpec   the node as a client wrote it, with its field's `kName`
//   Check             from the spec to a Layer. It takes one TensorInfo, or
//                     LayerInputs if the operator may have several inputs
//   GeometryOf        the output's size, for each new kind of Layer
//   WorkOf            its multiply-adds, likewise
//
// Nothing has a default, so leaving a part out does not compile.

#ifndef QCONV_ENGINE_OPS_OPERATORS_H_
#define QCONV_ENGINE_OPS_OPERATORS_H_

#include <cstdint>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/conv/binary_conv.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/conv/fully_connected.h"
#include "engine/ops/elementwise/activate.h"
#include "engine/ops/elementwise/cast.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/elementwise/requantize.h"
#include "engine/ops/elementwise/sign.h"
#include "engine/ops/elementwise/table.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/gather.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/rearrange.h"
#include "engine/ops/movement/reshape.h"
#include "engine/ops/movement/resize.h"
#include "engine/ops/movement/resize_bilinear.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/reductions/arg_max.h"
#include "engine/ops/reductions/detect_boxes.h"
#include "engine/ops/reductions/layer_norm.h"
#include "engine/ops/reductions/mat_mul.h"
#include "engine/ops/reductions/mean.h"
#include "engine/ops/reductions/pooling.h"
#include "engine/ops/reductions/softmax.h"
#include "engine/ops/sizes.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv {

// std::monostate is a node whose layer is unset.
using LayerSpec =
    std::variant<std::monostate, ConvSpec, BinaryConvSpec, QuantizeSpec,
                 DequantizeSpec, ElementwiseSpec, RequantizeSpec, TableSpec,
                 ActivateSpec, SignSpec, MaxPoolSpec, AveragePoolSpec, MeanSpec,
                 FullyConnectedSpec, SoftmaxSpec, ConcatenateSpec, PadSpec,
                 ReshapeSpec, TransposeSpec, SliceSpec, ResizeSpec,
                 ResizeBilinearSpec, ArgMaxSpec, CastSpec, MatMulSpec,
                 LayerNormSpec, DetectBoxesSpec, RearrangeSpec, GatherSpec>;

// `inputs` have passed CheckTensorInfo, and may have kAnySize dimensions.
absl::StatusOr<CheckedLayer> CheckLayer(const LayerSpec& spec,
                                        LayerInputs inputs,
                                        ModelBudget& budget);

// Sides of kAnySize stay open, and are checked when a request has chosen them.
absl::StatusOr<Geometry> LayerGeometry(const Layer& layer, InputShapes inputs);

// Checks that the layer takes `batch` images. A `batch` of kAnySize becomes the
// only one that it takes, if there is such a one.
absl::Status ConstrainBatch(const Layer& layer, int64_t& batch);

// The work of one image, as Limits::multiply_adds counts them, or kSaturated.
int64_t MultiplyAdds(const Layer& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_OPERATORS_H_
