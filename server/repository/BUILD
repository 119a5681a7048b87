package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "options",
    hdrs = ["options.h"],
)

cc_library(
    name = "repository",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["options.h"],
    ),
    deps = [
        ":options",
        "//base",
        "//base:printable",
        "//base:read_file",
        "//base:text_file",
        "//engine",
        "//engine/model",
        "//engine/opencl/programs",
        "//engine/store",
        "//engine/support",
        "//engine/tensor",
        "//proto:messages",
        "//proto/convert:model_file",
        "//server/rpc",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:protobuf",
    ],
)
