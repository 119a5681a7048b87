load("//bazel:embed.bzl", "cc_embed")

package(default_visibility = [
    "//client:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "workload",
    srcs = [
        "models.cc",
        "workload.cc",
    ],
    hdrs = [
        "models.h",
        "workload.h",
    ],
    deps = [
        "//base",
        "//client",
        "//client:verify",
        "//engine/model",
        "//engine/support",
        "//engine/tensor",
        "//proto/convert",
        "//workloads",
        "@conda//:absl",
    ],
)

cc_library(
    name = "statistics",
    srcs = [
        "histogram.cc",
        "tally.cc",
    ],
    hdrs = [
        "histogram.h",
        "tally.h",
    ],
    deps = [
        "//base:printable",
        "//proto:load_report",
        "@conda//:absl",
    ],
)

cc_library(
    name = "generator",
    srcs = [
        "campaign.cc",
        "generator.cc",
        "rates.cc",
    ],
    hdrs = [
        "campaign.h",
        "generator.h",
        "rates.h",
    ],
    deps = [
        ":reports",
        ":statistics",
        "//base",
        "@conda//:absl",
    ],
)

cc_library(
    name = "rpc_sender",
    srcs = [
        "rpc_sender.cc",
        "shared_tensors.cc",
        "threaded_sender.cc",
    ],
    hdrs = [
        "rpc_sender.h",
        "shared_tensors.h",
        "threaded_sender.h",
    ],
    deps = [
        ":generator",
        ":workload",
        "//base",
        "//client",
        "//engine/support",
        "//proto/convert",
        "@conda//:absl",
    ],
)

cc_embed(
    name = "page",
    files = {"kPage": "page.html"},
)

cc_library(
    name = "reports",
    srcs = [
        "html.cc",
        "plot.cc",
        "table.cc",
    ],
    hdrs = [
        "html.h",
        "plot.h",
        "table.h",
    ],
    deps = [
        ":page",
        ":statistics",
        "@conda//:absl",
    ],
)

cc_test(
    name = "load_test",
    size = "small",
    srcs = [
        "generator_test.cc",
        "reports_test.cc",
        "statistics_test.cc",
        "workload_test.cc",
    ],
    deps = [
        ":generator",
        ":reports",
        ":statistics",
        ":workload",
        "//client",
        "//proto/convert",
        "@conda//:absl",
        "@conda//:gtest_main",
        "@conda//:protobuf",
    ],
)
