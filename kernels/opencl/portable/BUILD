load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kBatchNormCl": "conversions/batch_norm.cl",
        "kBinarizeCl": "conversions/binarize.cl",
        "kBinaryMathCl": "conv/binary_math.cl",
        "kBitRelayoutCl": "conversions/bit_relayout.cl",
        "kConvCl": "conv/conv.cl",
        "kDequantizeCl": "conversions/dequantize.cl",
        "kDirectCl": "conv/direct.cl",
        "kDotCl": "conv/dot.cl",
        "kElementsCl": "elements.cl",
        "kEpilogueCl": "epilogue.cl",
        "kExactFloatCl": "exact_float.cl",
        "kFloatMathCl": "conv/float_math.cl",
        "kGemmCl": "conv/gemm.cl",
        "kInt8MathCl": "conv/int8_math.cl",
        "kPlanesCl": "conversions/planes.cl",
        "kQuantizeCl": "conversions/quantize.cl",
        "kInterleaveCl": "conversions/interleave.cl",
        "kRelayoutCl": "conversions/relayout.cl",
        "kSettingsH": "settings.h",
        "kWideSumsCl": "conv/wide_sums.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "program",
    srcs = [
        "plain_lowering.cc",
        "program.cc",
    ],
    hdrs = [
        "plain_lowering.h",
        "program.h",
        "settings.h",
    ],
    visibility = [":__subpackages__"],
    deps = [
        ":sources",
        "//base",
        "//kernels/opencl:variant",
        "@conda//:absl",
    ],
)

cc_library(
    name = "portable",
    srcs = [
        "conv/conv.cc",
        "conv/conv.h",
        "conv/pack.cc",
        "conv/pack.h",
        "conversions/lowerings.cc",
        "conversions/lowerings.h",
        "variants.cc",
    ],
    hdrs = ["variants.h"],
    visibility = ["//engine/opencl:__subpackages__"],
    deps = [
        ":program",
        ":sources",
        "//base",
        "//kernels/layers",
        "//kernels/layers:batch_norm",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable/detection",
        "//kernels/opencl/portable/dynamic",
        "//kernels/opencl/portable/elementwise",
        "//kernels/opencl/portable/movement",
        "//kernels/opencl/portable/reductions",
        "@conda//:absl",
    ],
)
