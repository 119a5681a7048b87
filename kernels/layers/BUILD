cc_library(
    name = "layers",
    hdrs = [
        "any_layer.h",
        "conv.h",
        "detection.h",
        "dynamic.h",
        "elementwise.h",
        "moderate_floats.h",
        "movement.h",
        "reductions.h",
        "shared_array.h",
        "tolerance.h",
        "types.h",
    ],
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "algebra",
    srcs = ["algebra.cc"],
    hdrs = ["algebra.h"],
    copts = ["-O3"],
    visibility = [
        "//engine/passes:__pkg__",
        "//kernels:__subpackages__",
    ],
    deps = [":layers"],
)

cc_library(
    name = "batch_norm",
    srcs = ["batch_norm.cc"],
    hdrs = ["batch_norm.h"],
    # Not the reference, which is to check it.
    visibility = [
        "//engine/cpu:__subpackages__",
        "//kernels/cpu:__subpackages__",
        "//kernels/opencl:__subpackages__",
    ],
    deps = [":layers"],
)

cc_library(
    name = "reduction_terms",
    srcs = [
        "fixed_softmax.cc",
        "reduction_terms.cc",
    ],
    hdrs = [
        "fixed_softmax.h",
        "reduction_terms.h",
    ],
    visibility = [
        "//engine:__subpackages__",
        "//kernels:__subpackages__",
    ],
    deps = [":layers"],
)

cc_library(
    name = "sampling",
    srcs = ["sampling.cc"],
    hdrs = ["sampling.h"],
    # Not the reference, which is to check it.
    visibility = [
        "//engine/cpu:__subpackages__",
        "//kernels/cpu:__subpackages__",
        "//kernels/opencl:__subpackages__",
    ],
    deps = [":layers"],
)

cc_library(
    name = "positions",
    hdrs = ["positions.h"],
    visibility = [
        "//engine/cpu:__subpackages__",
        "//kernels:__subpackages__",
    ],
    deps = [":layers"],
)

cc_library(
    name = "open_copy",
    srcs = ["open_copy.cc"],
    hdrs = ["open_copy.h"],
    # Not the reference, which is to check it.
    visibility = [
        "//engine:__subpackages__",
        "//kernels/opencl:__subpackages__",
    ],
    deps = [
        ":layers",
        "//base",
    ],
)
