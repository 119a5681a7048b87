package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "rpc",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//base:id_form",
        "//engine",
        "//engine/graph",
        "//engine/model",
        "//engine/store",
        "//engine/support",
        "//engine/tensor",
        "//proto:conv_service",
        "//proto:messages",
        "//proto/convert",
        "//proto/convert:model_id",
        "//server/shared_memory",
        "//server/transport",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:protobuf",
    ],
)
