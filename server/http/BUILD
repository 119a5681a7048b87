# A target of its own, so that it is compiled only when Boost changes.
cc_library(
    name = "boost_json",
    srcs = ["boost_json.cc"],
    deps = ["@conda//:boost"],
)

_DECODER = [
    "json_document.cc",
    "json_document.h",
    "json_tensor.cc",
    "json_tensor.h",
    "request_decoder.cc",
    "routes.cc",
]

_DECODER_HEADERS = [
    "reply_form.h",
    "request_decoder.h",
    "routes.h",
]

# It needs no socket, so it can be fuzzed.
cc_library(
    name = "request_decoder",
    srcs = _DECODER,
    hdrs = _DECODER_HEADERS,
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        ":boost_json",
        "//base",
        "//base:byte_order_mark",
        "//engine/support",
        "//engine/tensor",
        "//proto:inference",
        "//server/inference",
        "//server/transport:wire",
        "@conda//:absl",
        "@conda//:grpc++",
        "@conda//:protobuf",
    ],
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
        ] + _DECODER + _DECODER_HEADERS,
    ),
    hdrs = ["http_server.h"],
    implementation_deps = [":boost_json"],
    # Calls that take an error code then do not return it too.
    local_defines = ["BOOST_ASIO_NO_DEPRECATED"],
    visibility = ["//server:__pkg__"],
    deps = [
        ":request_decoder",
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
