load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kBinarizeCl": "binarize.cl",
        "kBinaryMathCl": "binary_math.cl",
        "kBitRelayoutCl": "bit_relayout.cl",
        "kConvCl": "conv.cl",
        "kDequantizeCl": "dequantize.cl",
        "kDirectCl": "direct.cl",
        "kDotCl": "dot.cl",
        "kElementsCl": "elements.cl",
        "kEpilogueCl": "epilogue.cl",
        "kExactFloatCl": "exact_float.cl",
        "kFloatMathCl": "float_math.cl",
        "kGemmCl": "gemm.cl",
        "kInt8MathCl": "int8_math.cl",
        "kQuantizeCl": "quantize.cl",
        "kRelayoutCl": "relayout.cl",
        "kSettingsH": "settings.h",
        "kWideSumsCl": "wide_sums.cl",
    },
    namespace = "qconv::opencl::portable",
)

cc_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = [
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
        "conv.cc",
        "conv.h",
        "conversions.cc",
        "conversions.h",
        "pack.cc",
        "pack.h",
        "variants.cc",
    ],
    hdrs = ["variants.h"],
    visibility = ["//engine/opencl:__subpackages__"],
    deps = [
        ":program",
        ":sources",
        "//base",
        "//kernels:layers",
        "//kernels/opencl:variant",
        "//kernels/opencl/portable/elementwise",
        "//kernels/opencl/portable/movement",
        "//kernels/opencl/portable/reductions",
        "@conda//:absl",
    ],
)
