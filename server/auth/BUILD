package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "auth",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//base:lasting_openssl",
        "//base:read_file",
        "//base:text_file",
        "@conda//:absl",
        "@conda//:crypto",
        "@conda//:grpc++",
        "@conda//:ssl",
    ],
)
