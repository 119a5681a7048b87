"""Which function converts each operator."""

from qconv.importer.errors import NO_CONTROL_FLOW, NO_RECURRENCE
from qconv.importer.onnx import constants, lowering
from qconv.importer.onnx.dynamic import DYNAMIC
from qconv.importer.onnx.operators import (
    arithmetic,
    gathering,
    joining,
    movement,
    normalization,
    padding,
    pointwise,
    qonnx,
    quantization,
    reductions,
    resize,
    windows,
)
from qconv.importer.onnx.operators.products import conv_transpose, linear, matrices
from qconv.importer.onnx.operators.sequences import Converter, also_in_1d

_QUANTIZER = f"axis block_size output_dtype precision saturate {lowering.TYPE_OF}"
_POOL = f"{windows.ATTRIBUTES} ceil_mode"
_REDUCTION = "axes keepdims noop_with_empty_axes"
_SEARCH = "axis keepdims select_last_index"
# Each operator's function, and the attributes that it understands.
OPERATORS: dict[str, tuple[Converter, str]] = {
    "ArgMax": (reductions.convert_arg_max, _SEARCH),
    "ArgMin": (reductions.convert_arg_max, _SEARCH),
    "AveragePool": (also_in_1d(reductions.convert_pool), f"{_POOL} count_include_pad"),
    "BatchNormalization": (
        also_in_1d(arithmetic.convert_batch_normalization),
        "epsilon is_test momentum spatial training_mode",
    ),
    "BitwiseNot": (quantization.convert_bitwise_not, ""),
    "Concat": (joining.convert_concat, "axis"),
    "ConstantOfShape": (constants.require_constants, "value"),
    "Conv": (
        also_in_1d(linear.convert_product),
        f"{windows.ATTRIBUTES} group {DYNAMIC}",
    ),
    "ConvInteger": (
        also_in_1d(linear.convert_integer_product),
        f"{windows.ATTRIBUTES} group",
    ),
    "ConvTranspose": (
        also_in_1d(conv_transpose.convert_conv_transpose),
        conv_transpose.ATTRIBUTES,
    ),
    "DepthToSpace": (movement.convert_blocks, "blocksize mode"),
    "DequantizeLinear": (quantization.convert_dequantize, _QUANTIZER),
    "Dropout": (movement.convert_identity, "is_test ratio seed"),
    "Expand": (joining.convert_repetition, ""),
    "Flatten": (movement.convert_flatten, "axis"),
    "Gather": (gathering.convert_gather, "axis"),
    "GatherND": (gathering.convert_gather_nd, "batch_dims"),
    "Gemm": (matrices.convert_gemm, "alpha beta broadcast transA transB"),
    "GlobalAveragePool": (also_in_1d(reductions.convert_global_pool), "channels_last"),
    "GlobalMaxPool": (also_in_1d(reductions.convert_global_pool), ""),
    "GroupNormalization": (
        normalization.convert_group_normalization,
        "epsilon num_groups stash_type",
    ),
    "Identity": (movement.convert_identity, ""),
    "InstanceNormalization": (normalization.convert_group_normalization, "epsilon"),
    "LayerNormalization": (
        reductions.convert_layer_normalization,
        "axis epsilon stash_type",
    ),
    "LogSoftmax": (normalization.convert_log_softmax, "axis"),
    "LpNormalization": (normalization.convert_lp_normalization, "axis p"),
    "MatMul": (matrices.convert_mat_mul, DYNAMIC),
    "MatMulInteger": (linear.convert_integer_product, ""),
    "MaxPool": (also_in_1d(reductions.convert_pool), f"{_POOL} storage_order"),
    "Pad": (padding.convert_pad, "mode pads value"),
    "QuantizeLinear": (quantization.convert_quantize, _QUANTIZER),
    "Range": (constants.require_constants, ""),
    "ReduceL2": (normalization.convert_reduce_l2, _REDUCTION),
    "ReduceMax": (reductions.convert_reduction, _REDUCTION),
    "ReduceMean": (reductions.convert_reduction, _REDUCTION),
    "ReduceMin": (reductions.convert_reduction, _REDUCTION),
    "ReduceSum": (reductions.convert_reduction, _REDUCTION),
    "Reshape": (movement.convert_reshape, "allowzero"),
    "Resize": (resize.convert_resize, resize.ATTRIBUTES),
    "Shape": (constants.convert_shape, "end start"),
    "Slice": (movement.convert_slice, "axes ends starts"),
    "Softmax": (reductions.convert_softmax, "axis opset"),
    "SpaceToDepth": (movement.convert_blocks, "blocksize mode"),
    "Split": (movement.convert_split, "axis num_outputs split"),
    "Squeeze": (movement.convert_squeeze, "axes"),
    "Tile": (joining.convert_repetition, ""),
    "Transpose": (movement.convert_transpose, "perm"),
    "Unsqueeze": (movement.convert_unsqueeze, "axes"),
    "Upsample": (resize.convert_resize, resize.ATTRIBUTES),
    **dict.fromkeys(pointwise.OPS, (pointwise.convert_pointwise, pointwise.ATTRIBUTES)),
    **dict.fromkeys(qonnx.BIPOLAR_OPS, (qonnx.convert_bipolar, "")),
    **dict.fromkeys(
        qonnx.INTEGER_OPS, (qonnx.convert_integer, "narrow rounding_mode signed")
    ),
}
# Why some of the others are refused.
LEFT_OUT = {
    **dict.fromkeys(["If", "Loop", "Scan"], NO_CONTROL_FLOW),
    **dict.fromkeys(
        ["GRU", "LSTM", "RNN", "com.microsoft.DynamicQuantizeLSTM"], NO_RECURRENCE
    ),
    "DynamicQuantizeLinear": (
        "dynamic quantization is supported only for a ConvInteger or a MatMulInteger"
        " with constant weights, whose sums are then scaled"
    ),
}
