package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//engine:__subpackages__",
    "//proto:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//engine/ops",
        "//engine/tensor",
        "//kernels/layers",
        "@conda//:absl",
    ],
)
