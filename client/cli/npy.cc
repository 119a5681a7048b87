#include "client/cli/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/integers.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/files.h"

namespace qconv::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// NumPy's own limit.
constexpr size_t kMaxAxes = 64;

template <typename... Pieces>
absl::Status Malformed(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Reads the few Python literals that a header is made of.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  bool AtEnd() const { return absl::StripAsciiWhitespace(rest_).empty(); }

  std::optional<std::string_view> String() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      const size_t end = rest_.find(quote);
      if (end == std::string_view::npos) return std::nullopt;
      const std::string_view text = rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      return text;
    }
    return std::nullopt;
  }

  std::optional<bool> Bool() {
    if (Take("True")) return true;
    if (Take("False")) return false;
    return std::nullopt;
  }

  std::optional<std::vector<int64_t>> Shape() {
    if (!Take("(")) return std::nullopt;
    std::vector<int64_t> shape;
    for (bool more = true; !Take(")"); more = Take(",")) {
      const std::string_view digits =
          rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!more || shape.size() == kMaxAxes ||
          !absl::SimpleAtoi(digits, &shape.emplace_back())) {
        return std::nullopt;
      }
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2 wrote long integers so.
    }
    return shape;
  }

 private:
  std::string_view rest_;
};

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  absl::Status damaged =
      Malformed("damaged header ", Quoted(absl::StripAsciiWhitespace(text)));
  Scanner scanner(text);
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> shape;
  if (!scanner.Take("{")) return damaged;
  for (bool more = true; !scanner.Take("}"); more = scanner.Take(",")) {
    const std::optional<std::string_view> key = scanner.String();
    if (!more || !scanner.Take(":")) return damaged;
    if (key == "descr") {
      if (scanner.Take("[")) {
        return Malformed("dtype: got a structured one, expected plain numbers");
      }
      descr = scanner.String();
    } else if (key == "fortran_order") {
      fortran_order = scanner.Bool();
    } else if (key == "shape") {
      shape = scanner.Shape();
    } else {
      return damaged;
    }
  }
  if (!scanner.AtEnd() || !descr || !fortran_order || !shape) return damaged;
  return Header{*descr, *fortran_order, *std::move(shape)};
}

// `descr` is a byte order, a kind and a size, such as "<i4".
absl::StatusOr<Dtype> ParseDtype(std::string_view descr) {
  const auto is_one_of = [descr](size_t index, std::string_view choices) {
    return choices.find(descr[index]) != std::string_view::npos;
  };
  if (descr.size() != 3 || !is_one_of(0, "<>|=") || !is_one_of(1, "biuf") ||
      !is_one_of(2, "1248")) {
    return Malformed("dtype: got ", Quoted(descr),
                     ", expected integers or floats");
  }
  return Dtype{descr[1], descr[2] - '0'};
}

// Takes the header's text, and everything before it, off the front of `file`.
absl::StatusOr<std::string_view> TakeHeader(std::string_view& file) {
  if (file.empty()) return Malformed("the file is empty");
  if (file.starts_with("PK")) {
    return Malformed("this is a .npz archive: save one array with numpy.save");
  }
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) {
    return Malformed(
        "not a .npy file: save an array with numpy.save, or a picture for "
        "`qconv run` as a JPEG or a PNG");
  }
  absl::Status cut_off = Malformed("the file is cut off in its header");
  if (file.size() < kMagic.size() + 2) return cut_off;
  const int major = static_cast<uint8_t>(file[kMagic.size()]);
  const int minor = static_cast<uint8_t>(file[kMagic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    return Malformed("format version: got ", major, ".", minor,
                     ", expected 1.0, 2.0 or 3.0");
  }
  file.remove_prefix(kMagic.size() + 2);

  const size_t length_bytes = major == 1 ? 2 : 4;
  if (file.size() < length_bytes) return cut_off;
  uint32_t length = 0;
  std::memcpy(&length, file.data(), length_bytes);
  file.remove_prefix(length_bytes);
  if (file.size() < length) return cut_off;
  const std::string_view text = file.substr(0, length);
  file.remove_prefix(length);
  return text;
}

absl::Status CheckDataSize(const Array& array, int64_t size) {
  const int64_t expected = DataBytes(array);
  if (size == expected) return absl::OkStatus();
  const std::string what =
      absl::StrCat(array.dtype.Name(), " of shape ", ShapeText(array.shape));
  if (expected == kSaturated) return Malformed(what, " is too large to exist");
  return Malformed(size < expected ? "the file is cut off"
                                   : "the file holds more than one array",
                   ": got ", size, " bytes of data, expected ", expected,
                   " for ", what);
}

void ReverseEachElement(Array& array) {
  for (auto element = array.data.begin(); element != array.data.end();
       element += array.dtype.bytes) {
    std::reverse(element, element + array.dtype.bytes);
  }
}

void ColumnMajorToRowMajor(Array& array) {
  if (array.data.empty()) return;
  const int rank = static_cast<int>(array.shape.size());
  const int bytes = array.dtype.bytes;
  std::vector<int64_t> strides(rank, bytes);
  for (int axis = 1; axis < rank; ++axis) {
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  }
  std::string ordered(array.data.size(), '\0');
  std::vector<int64_t> index(rank, 0);
  int64_t source = 0;
  for (size_t target = 0; target < ordered.size(); target += bytes) {
    std::memcpy(&ordered[target], &array.data[source], bytes);
    for (int axis = rank - 1; axis >= 0; --axis) {
      source += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      source -= strides[axis] * array.shape[axis];
      index[axis] = 0;
    }
  }
  array.data = std::move(ordered);
}

}  // namespace

std::string Dtype::Name() const {
  if (kind == 'b') return "bool";
  return absl::StrCat(kind == 'u' ? "u" : "", kind == 'f' ? "float" : "int",
                      8 * bytes);
}

int64_t DataBytes(const Array& array) {
  int64_t bytes = array.dtype.bytes;
  for (const int64_t size : array.shape) {
    bytes = SaturatingProduct({bytes, size});
  }
  return bytes;
}

std::string ShapeText(const std::vector<int64_t>& shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "),
                      shape.size() == 1 ? ",)" : ")");
}

absl::StatusOr<Array> ParseNpy(std::string file) {
  std::string_view data = file;
  QCONV_ASSIGN_OR_RETURN(const std::string_view text, TakeHeader(data));
  QCONV_ASSIGN_OR_RETURN(const Header header, ParseHeader(text));
  Array array;
  QCONV_ASSIGN_OR_RETURN(array.dtype, ParseDtype(header.descr));
  array.shape = header.shape;
  QCONV_RETURN_IF_ERROR(CheckDataSize(array, std::ssize(data)));
  const bool big_endian = header.descr.front() == '>';

  file.erase(0, file.size() - data.size());
  array.data = std::move(file);
  if (big_endian) ReverseEachElement(array);
  if (header.fortran_order) ColumnMajorToRowMajor(array);
  return array;
}

absl::StatusOr<Array> ReadNpy(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  absl::StatusOr<Array> array = ParseNpy(std::move(file));
  if (!array.ok()) return About(path, array.status());
  return array;
}

std::string NpyHeader(Dtype dtype, const std::vector<int64_t>& shape) {
  std::string text = absl::StrCat(
      "{'descr': '", dtype.bytes == 1 ? "|" : "<", std::string(1, dtype.kind),
      dtype.bytes, "', 'fortran_order': False, 'shape': ", ShapeText(shape),
      ", }");
  // Spaces and a newline bring the data to a multiple of 64 bytes.
  constexpr int64_t kPrefixBytes = kMagic.size() + 4;
  const int64_t length =
      RoundUp(kPrefixBytes + std::ssize(text) + 1, 64) - kPrefixBytes;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {
      1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  return absl::StrCat(kMagic, version_and_length, text, "\n");
}

}  // namespace qconv::cli
