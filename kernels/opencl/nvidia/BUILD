load("//bazel:embed.bzl", "cc_embed")

cc_embed(
    name = "sources",
    files = {
        "kChainConductorSource": "chain/conductor.cl",
        "kChainConvSource": "chain/conv.cl",
        "kChainMeansSource": "chain/means.cl",
        "kChainPoolsSource": "chain/pools.cl",
        "kChainQuadsSource": "chain/quads.cl",
        "kChainSource": "chain/chain.cl",
        "kChainStageSource": "chain/stage.h",
        "kDepthwiseSource": "depthwise.cl",
        "kDp4aSource": "dp4a.cl",
        "kExpandDepthwiseSource": "blocks/expand_depthwise.cl",
        "kBottleneckSource": "blocks/bottleneck.cl",
        "kPanelsSource": "blocks/panels.cl",
        "kStemSource": "blocks/stem.cl",
        "kWgmmaSource": "wgmma.cl",
        "kMaxPoolSource": "max_pool.cl",
        "kGemmBytesSource": "gemm/gemm_bytes.cl",
        "kGemmBinarySource": "gemm/gemm_binary.cl",
        "kGemmInt8Source": "gemm/gemm_int8.cl",
        "kGemmLoadsSource": "gemm/gemm_loads.cl",
        "kGemmMmaSource": "gemm/gemm_mma.cl",
        "kGemmSource": "gemm/gemm.cl",
        "kGemmSumsSource": "gemm/gemm_sums.cl",
        "kGemmTileSource": "gemm/gemm_tile.cl",
        "kGemmCopiesSource": "gemm/gemm_copies.cl",
        "kGemmWgmmaSource": "gemm/gemm_wgmma.cl",
        "kPatchLoadsSource": "gemm/patch_loads.cl",
        "kJoinedLayersSource": "joined_layers.cl",
        "kTermsSource": "terms.h",
        "kGemmSignalsSource": "gemm/gemm_signals.cl",
        "kPtxSource": "ptx.cl",
        "kRequantizeSource": "requantize.cl",
        "kStreamLoadsSource": "gemm/stream_loads.cl",
        "kStreamSignsSource": "gemm/stream_signs.cl",
        "kStreamSource": "gemm/stream.cl",
    },
    namespace = "qconv::opencl::nvidia",
)

HEADERS = [
    "chain/chain_table.h",
    "chain/link.h",
    "chain/stage.h",
    "terms.h",
    "variants.h",
]

cc_library(
    name = "nvidia",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = HEADERS + ["**/*_test.cc"],
    ),
    hdrs = HEADERS,
    visibility = ["//engine/opencl:__subpackages__"],
    deps = [
        ":sources",
        "//base",
        "//kernels/layers:algebra",
        "//kernels/layers:positions",
        "//kernels/layers:reduction_terms",
        "//kernels/opencl:variant",
        "@conda//:absl",
    ],
)

cc_test(
    name = "chain_table_test",
    srcs = ["chain/chain_table_test.cc"],
    deps = [
        ":nvidia",
        "@conda//:gtest_main",
    ],
)
