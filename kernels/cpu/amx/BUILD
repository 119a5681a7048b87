# 8-bit layers on a matrix unit, which today means AMX.

cc_library(
    name = "amx",
    srcs = ["tap_group.cc"],
    hdrs = [
        "matrix_job.h",
        "tap_group.h",
    ],
    visibility = [
        "//bench:__pkg__",
        "//engine/cpu:__subpackages__",
        "//kernels/cpu:__pkg__",
    ],
    deps = [
        "//base",
        "//kernels/cpu:simd",
        "//kernels/layers",
    ],
)

_PRODUCT = [
    "tap_group_copy.h",
    "matrix_product.h",
]

# Tile instructions are written in assembly, and need no flag.
_FLAGS = [
    "-O3",
    "-fomit-frame-pointer",
    "-march=x86-64-v4",
    "-mavx512vnni",
]

cc_library(
    name = "kernels",
    srcs = ["amx.cc"] + _PRODUCT,
    copts = _FLAGS,
    visibility = ["//kernels/cpu:__pkg__"],
    deps = [":amx"],
)

cc_library(
    name = "emulated_amx",
    testonly = True,
    srcs = ["emulated_amx.cc"] + _PRODUCT,
    hdrs = ["emulated_amx.h"],
    copts = _FLAGS,
    visibility = ["//engine/cpu:__subpackages__"],
    deps = [":amx"],
)
