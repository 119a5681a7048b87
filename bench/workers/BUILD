cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = ["//bench:__subpackages__"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    visibility = ["//bench:__subpackages__"],
    deps = [
        "//base",
        "//engine:device",
        "//engine/opencl",
        "@conda//:absl",
    ],
)
