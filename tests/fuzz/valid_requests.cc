#include "tests/fuzz/valid_requests.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"

namespace qconv::fuzz {
namespace {

constexpr std::string_view kConvolveRequests[] = {
    R"pb(input {
           data_type: DATA_TYPE_UINT8
           shape: [ 2, 6, 7, 5 ]
           layout: LAYOUT_NHWC
           quantization { scales: 0.5 zero_points: 128 }
         }
         conv {
           weights {
             data_type: DATA_TYPE_INT8
             shape: [ 9, 3, 3, 5 ]
             layout: LAYOUT_OHWI
           }
           bias { data_type: DATA_TYPE_INT32 shape: 9 }
           window {
             strides: [ 1, 1 ]
             dilations: [ 1, 1 ]
             pads: [ 1, 1, 1, 1 ]
           }
           output { quantization { scales: 300 zero_points: 3 } }
         })pb",
    R"pb(input {
           data_type: DATA_TYPE_INT8
           shape: [ 1, 4, 6, 7 ]
           layout: LAYOUT_NC4HW4
         }
         conv {
           weights {
             data_type: DATA_TYPE_INT8
             shape: [ 4, 1, 3, 2 ]
             layout: LAYOUT_OIHW
             quantization {
               scales: [ 1, 2, 3, 4 ]
               zero_points: [ 0, 1, 2, 3 ]
             }
           }
           window {
             strides: [ 2, 1 ]
             dilations: [ 1, 2 ]
             auto_pad: AUTO_PAD_SAME_UPPER
           }
           groups: 4
           rounding: ROUNDING_GEMMLOWP
           output { quantization { scales: 300 } }
         })pb",
    R"pb(input {
           data_type: DATA_TYPE_FLOAT32
           shape: [ 1, 5, 6, 7 ]
           layout: LAYOUT_NCHW
         }
         conv {
           weights {
             data_type: DATA_TYPE_FLOAT32
             shape: [ 3, 2, 5, 9 ]
             layout: LAYOUT_HWIO
           }
           window {
             strides: [ 1, 2 ]
             pads: [ 0, 1, 2, 0 ]
           }
         })pb",
    R"pb(input {
           data_type: DATA_TYPE_BIT
           shape: [ 2, 6, 7, 8 ]
           layout: LAYOUT_NHWC
         }
         binary_conv {
           weights {
             data_type: DATA_TYPE_BIT
             shape: [ 9, 3, 3, 8 ]
             layout: LAYOUT_OHWI
           }
           window {
             strides: [ 1, 1 ]
             dilations: [ 1, 1 ]
             pads: [ 1, 1, 1, 1 ]
           }
           scales: 0.5
           offsets: 1
           output { data_type: DATA_TYPE_BIT }
         })pb",
};

constexpr std::string_view kRunRequest = R"pb(
  inputs {
    data_type: DATA_TYPE_FLOAT32
    shape: [ 2, 8, 6, 7 ]
    layout: LAYOUT_NCHW
  }
  model {
    inputs {
      name: "a"
      data_type: DATA_TYPE_FLOAT32
      shape: [ -1, 8, -1, 7 ]
      layout: LAYOUT_NCHW
    }
    nodes {
      inputs: "a"
      output: "b"
      quantize {
        output {
          data_type: DATA_TYPE_INT8
          quantization { scales: 0.5 }
        }
      }
    }
    nodes {
      inputs: "b"
      output: "c"
      conv {
        weights {
          data_type: DATA_TYPE_INT8
          shape: [ 5, 3, 3, 8 ]
          layout: LAYOUT_OHWI
        }
        output { quantization { scales: 300 } }
      }
    }
    nodes {
      inputs: "b"
      output: "d"
      binary_conv {
        weights {
          data_type: DATA_TYPE_BIT
          shape: [ 9, 1, 1, 8 ]
          layout: LAYOUT_OHWI
        }
      }
    }
    nodes {
      inputs: "c"
      output: "e"
      dequantize {}
    }
    outputs: [ "d", "e" ]
  })pb";

// Each goes from "a", which is this, to "h".
constexpr std::string_view kGraphInput = R"pb(
  name: "a"
  data_type: DATA_TYPE_INT8
  shape: [ 2, 6, 7, 8 ]
  layout: LAYOUT_NHWC
  quantization { scales: 0.5 zero_points: -3 })pb";
constexpr std::string_view kGraphs[] = {
    R"pb(nodes {
           inputs: [ "a", "a" ]
           output: "h"
           elementwise {
             op: OPERATOR_ADD
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           elementwise {
             op: OPERATOR_MULTIPLY
             constant { data_type: DATA_TYPE_INT8 shape: 8 }
             arithmetic: ARITHMETIC_LITERT
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           requantize {
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           dequantize {}
         }
         nodes {
           inputs: "b"
           output: "c"
           activate { max: 3 }
         }
         nodes {
           inputs: "c"
           output: "h"
           sign {}
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           max_pool {
             kernel: [ 3, 2 ]
             window {
               strides: [ 2, 2 ]
               pads: [ 1, 0, 1, 1 ]
             }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           average_pool {
             kernel: [ 3, 2 ]
             window {
               strides: [ 2, 2 ]
               pads: [ 1, 0, 1, 1 ]
             }
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           mean {
             axes: [ 1, 2 ]
             arithmetic: ARITHMETIC_LITERT
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           fully_connected {
             weights {
               data_type: DATA_TYPE_INT8
               shape: [ 5, 8 ]
             }
             output { quantization { scales: 300 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           softmax {
             arithmetic: ARITHMETIC_LITERT
             output { quantization { scales: 0.00390625 zero_points: -128 } }
           }
         })pb",
    R"pb(nodes {
           inputs: [ "a", "a" ]
           output: "h"
           concatenate {
             axis: 3
             output { quantization { scales: 0.75 zero_points: 2 } }
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           reshape { shape: [ 42, 8 ] }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           transpose {
             permutation: [ 0, 2, 3, 1 ]
             layout: LAYOUT_NCHW
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           slice {
             starts: [ 1, 5, 0 ]
             sizes: [ 2, 3, 4 ]
             steps: [ 2, -1, 1 ]
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "h"
           resize { sizes: [ 9, 5 ] }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           resize_bilinear {
             scales: [ 2, 1.5 ]
             coordinates: COORDINATES_HALF_PIXEL
           }
         }
         nodes {
           inputs: "b"
           output: "h"
           arg_max { axis: -1 keep_axis: true }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           dequantize {}
         }
         nodes {
           inputs: "b"
           output: "c"
           conv {
             weights {
               data_type: DATA_TYPE_INT8
               shape: [ 5, 3, 3, 8 ]
               layout: LAYOUT_OHWI
             }
             dynamic_quantization: DYNAMIC_QUANTIZATION_ONNXRUNTIME
           }
         }
         nodes {
           inputs: "c"
           output: "d"
           layer_norm {
             scales: [ 1, 2, 3, 4, 5 ]
             offsets: [ 0, 1, 0, 1, 0 ]
           }
         }
         nodes {
           inputs: "d"
           output: "e"
           activate { function: FUNCTION_SILU }
         }
         nodes {
           inputs: "e"
           output: "h"
           cast { data_type: DATA_TYPE_INT32 }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           slice {
             starts: [ 0, 0, 0 ]
             ends: [ 6, 7, -1 ]
           }
         }
         nodes {
           inputs: [ "b", "a" ]
           output: "h"
           mat_mul { output { quantization { scales: 300 } } }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           gather {
             axis: 3
             indices {
               data_type: DATA_TYPE_INT32
               shape: [ 1, 5, 1 ]
             }
           }
         }
         nodes {
           inputs: "b"
           output: "c"
           rearrange {
             splits { sizes: [ -1, 3 ] }
             splits { sizes: 7 }
             splits { sizes: 5 }
             joins { factors: 0 }
             joins { factors: [ 2, 1, 3 ] }
           }
         }
         nodes {
           inputs: [ "c", "c" ]
           output: "h"
           detect_boxes {
             anchors: [ 0, 0, 1, 1, 1, 1, 2, 2 ]
             divisors: [ 10, 10, 5, 5 ]
             max_overlap: 0.5
             max_detections: 3
           }
         })pb",
    R"pb(nodes {
           inputs: "a"
           output: "b"
           pad {
             before: [ 0, 1, 1, 0 ]
             after: [ 0, 1, 1, 0 ]
           }
         }
         nodes {
           inputs: "b"
           output: "c"
           conv {
             weights {
               data_type: DATA_TYPE_INT8
               shape: [ 8, 3, 3, 8 ]
               layout: LAYOUT_OHWI
             }
             output { quantization { scales: 300 } }
           }
         }
         nodes {
           inputs: [ "a", "c" ]
           output: "h"
           elementwise {
             op: OPERATOR_ADD
             output { quantization { scales: 300 } }
           }
         })pb",
};

template <typename Message>
Message Parse(std::string_view text) {
  Message message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

v1::RunRequest RequestFor(std::string_view nodes) {
  return Parse<v1::RunRequest>(absl::StrCat("inputs {", kGraphInput,
                                            "} model { inputs {", kGraphInput,
                                            "} outputs: 'h' ", nodes, "}"));
}

std::vector<Request> ParseAll() {
  std::vector<Request> requests = {Parse<v1::RunRequest>(kRunRequest)};
  for (const std::string_view text : kConvolveRequests) {
    requests.emplace_back(Parse<v1::ConvolveRequest>(text));
  }
  for (const std::string_view nodes : kGraphs) {
    requests.emplace_back(RequestFor(nodes));
  }
  requests.emplace_back(RequestFor(
      absl::StrCat("nodes { inputs: 'a' output: 'h' table { entries: '",
                   std::string(256, 'x'), "' } }")));
  return requests;
}

}  // namespace

const std::vector<Request>& ValidRequests() {
  static const absl::NoDestructor<std::vector<Request>> requests(ParseAll());
  return *requests;
}

}  // namespace qconv::fuzz
