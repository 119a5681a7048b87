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
        "kAveragePoolSource": "pools/average_pool.cl",
        "kMaxPoolSource": "pools/max_pool.cl",
        "kPoolSource": "pools/pool.cl",
        "kPoolWindowSource": "pools/window.cl",
        "kGemmBytesSource": "gemm/programs/gemm_bytes.cl",
        "kGemmBinarySource": "gemm/programs/gemm_binary.cl",
        "kGemmInt8Source": "gemm/programs/gemm_int8.cl",
        "kGemmLoadsSource": "gemm/programs/gemm_loads.cl",
        "kGemmMmaSource": "gemm/programs/gemm_mma.cl",
        "kGemmSource": "gemm/programs/gemm.cl",
        "kGemmStagingSource": "gemm/programs/gemm_staging.cl",
        "kGemmSumsSource": "gemm/programs/gemm_sums.cl",
        "kGemmTileSource": "gemm/programs/gemm_tile.cl",
        "kGemmCopiesSource": "gemm/programs/gemm_copies.cl",
        "kGemmWgmmaSource": "gemm/programs/gemm_wgmma.cl",
        "kPatchLoadsSource": "gemm/programs/patch_loads.cl",
        "kJoinedLayersSource": "joined_layers.cl",
        "kTermsSource": "terms.h",
        "kGemmSignalsSource": "gemm/programs/gemm_signals.cl",
        "kPtxSource": "ptx.cl",
        "kRequantizeSource": "requantize.cl",
        "kStreamLoadsSource": "gemm/programs/stream_loads.cl",
        "kStreamSignsSource": "gemm/programs/stream_signs.cl",
        "kStreamSource": "gemm/programs/stream.cl",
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
        "//kernels/layers:batch_norm",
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
