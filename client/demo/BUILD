package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "demo",
    srcs = [
        "demo.h",
        "drawing.cc",
        "drawing.h",
        "filters.cc",
        "main.cc",
        "resnet.cc",
    ],
    # As in qconv_server, whose speed it reports.
    malloc = "//server:use_mimalloc",
    deps = [
        "//base",
        "//client",
        "//client:verify",
        "//client/cli:files",
        "//client/pictures",
        "//server",
        "//workloads",
        "@conda//:absl",
    ],
)
