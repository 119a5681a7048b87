package(default_visibility = ["//visibility:private"])

# After the sanitizer configurations' -O1, which would leave tiles in memory.
_OPTIMIZE = ["-O3"]

cc_library(
    name = "templates",
    hdrs = [
        "conv/byte_elements.h",
        "conv/epilogue.h",
        "conv/general_epilogue.h",
        "conv/microkernel.h",
        "conv/product_tile.h",
        "conv/sliding_depthwise.h",
        "conv/staging.h",
        "conv/tile_dispatch.h",
        "conv/winograd.h",
        "conversions/scaling.h",
        "isa/make_kernels.h",
        "simd/activation.h",
        "simd/floats.h",
        "simd/vector.h",
        "simd/vector_set.h",
    ],
    deps = ["//kernels/layers"],
)

cc_library(
    name = "simd",
    hdrs = [
        "simd/functions.h",
        "simd/simd.h",
        "simd/simd_avx2.h",
        "simd/simd_avx512.h",
        "simd/simd_portable.h",
    ],
    visibility = [":__subpackages__"],
    deps = [":templates"],
)

# One target for each instruction set, so that only its code gets its flags.
[
    cc_library(
        name = name,
        srcs = [
            "isa/" + name + ".cc",
            simd,
        ],
        copts = _OPTIMIZE + flags + ["-fomit-frame-pointer"],
        deps = [":templates"] + (["//kernels/cpu/shallow"] if name == "avx512vnni" else []),
    )
    for name, simd, flags in [
        ("portable", "simd/simd_portable.h", []),
        (
            "avx2",
            "simd/simd_avx2.h",
            ["-march=x86-64-v3"],
        ),
        (
            "avxvnni",
            "simd/simd_avx2.h",
            ["-march=x86-64-v3"],
        ),
        (
            "avx512",
            "simd/simd_avx512.h",
            ["-march=x86-64-v4"],
        ),
        (
            "avx512vnni",
            "simd/simd_avx512.h",
            [
                "-march=x86-64-v4",
                "-mavx512vnni",
            ],
        ),
        (
            "avx512popcount",
            "simd/simd_avx512.h",
            [
                "-march=x86-64-v4",
                "-mavx512vpopcntdq",
            ],
        ),
    ]
]

# Empty on other processors.
cc_library(
    name = "neon",
    srcs = [
        "isa/neon.cc",
        "simd/simd_neon.h",
    ],
    copts = _OPTIMIZE + select({
        "//bazel:aarch64": ["-march=armv8.2-a+dotprod"],
        "//conditions:default": [],
    }),
    deps = [":simd"],
)

cc_library(
    name = "cpu",
    srcs = [
        "conv/pack_binary.cc",
        "conv/pack_float.cc",
        "conv/pack_int8.cc",
        "conv/pack_winograd.cc",
        "conv/packed_conv.cc",
        "conversions/bit_relayout.cc",
        "conversions/relayout.cc",
        "isa/instruction_sets.cc",
    ],
    hdrs = [
        "aligned_buffer.h",
        "conv/pack.h",
        "conv/pack_winograd.h",
        "conv/packed_conv.h",
        "conversions/relayout.h",
        "isa/instruction_sets.h",
    ],
    copts = _OPTIMIZE,
    visibility = [
        "//bench:__pkg__",
        "//engine/cpu:__subpackages__",
        "//engine/testing/cpu:__pkg__",
        "//tests/aarch64:__pkg__",
    ],
    deps = [
        ":portable",
        ":templates",
        "//base",
        "//kernels/cpu/amx",
        "//kernels/cpu/movement:shuffle",
        "//kernels/layers",
        "//kernels/layers:algebra",
    ] + select({
        "//bazel:aarch64": [":neon"],
        "//conditions:default": [
            ":avx2",
            ":avx512",
            ":avx512popcount",
            ":avx512vnni",
            ":avxvnni",
            "//kernels/cpu/amx:kernels",
        ],
    }),
)

cc_test(
    name = "vector_test",
    size = "small",
    srcs = ["simd/vector_test.cc"],
    # Its vectors are wider than the baseline's registers.
    copts = ["-Wno-psabi"],
    deps = [
        ":templates",
        "@conda//:gtest_main",
    ],
)
