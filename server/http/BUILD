# A target of its own, so that it is compiled only when Boost changes.
cc_library(
    name = "boost_json",
    srcs = ["boost_json.cc"],
    deps = ["@conda//:boost"],
)

cc_library(
    name = "http",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "boost_json.cc",
            "http_server.h",
        ],
    ),
    hdrs = ["http_server.h"],
    implementation_deps = [":boost_json"],
    # Calls that take an error code then do not return it too.
    local_defines = ["BOOST_ASIO_NO_DEPRECATED"],
    visibility = ["//server:__pkg__"],
    deps = [
        "//base",
        "//base:printable",
        "//engine/support",
        "//engine/tensor",
        "//proto:inference",
        "//server/auth",
        "//server/inference",
        "//server/transport",
        "//server/transport:wire",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:protobuf",
        "@conda//:ssl",
    ],
)
