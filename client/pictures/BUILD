cc_library(
    name = "pictures",
    srcs = [
        "file_numbers.h",
        "orientation.cc",
        "orientation.h",
        "picture.cc",
        "png_file.cc",
        "png_file.h",
        "resize.cc",
    ],
    hdrs = [
        "picture.h",
        "resize.h",
    ],
    visibility = [
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//base:read_file",
        "//client/cli:files",
        "@conda//:absl",
        "@conda//:jpeg",
        "@conda//:png",
    ],
)

cc_test(
    name = "picture_test",
    size = "small",
    srcs = ["picture_test.cc"],
    deps = [
        ":pictures",
        "//base:read_file",
        "//client/cli:files",
        "@conda//:gtest_main",
        "@conda//:jpeg",
    ],
)
