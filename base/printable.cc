#include "base/printable.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "utf8_validity.h"

namespace qconv {
namespace {

// Unicode's controls, line separators and invisible formatting characters.
constexpr std::pair<uint32_t, uint32_t> kUnprintable[] = {
    {0x0000, 0x001F},   {0x007F, 0x009F},   {0x00AD, 0x00AD},
    {0x061C, 0x061C},   {0x180E, 0x180E},   {0x200B, 0x200F},
    {0x2028, 0x202E},   {0x2060, 0x206F},   {0xFEFF, 0xFEFF},
    {0xFFF9, 0xFFFB},   {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A},
    {0xE0000, 0xE007F},
};

struct Character {
  bool IsPrintable() const {
    return std::ranges::none_of(kUnprintable, [this](const auto& range) {
      return range.first <= code && code <= range.second;
    });
  }

  std::string_view bytes;
  // 0 for a byte that is not UTF-8.
  uint32_t code = 0;
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const int ones = std::countl_one(lead);
  const std::string_view bytes = text.substr(0, std::max(ones, 1));
  if (!utf8_range::IsStructurallyValid(bytes)) return {text.substr(0, 1)};
  uint32_t code = lead & (0x7FU >> ones);
  for (const char byte : bytes.substr(1)) {
    code = (code << 6) | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  return {bytes, code};
}

std::string CEscape(const Character& character) {
  return absl::CHexEscape(character.bytes);
}

std::string JsonEscape(const Character& character) {
  const uint32_t code = character.code;
  // A line break is the document's own: in a string it is escaped already.
  if (code == '\n') return "\n";
  if (code <= 0xFFFF) return absl::StrFormat("\\u%04x", code);
  return absl::StrFormat("\\u%04x\\u%04x", 0xD7C0 + (code >> 10),
                         0xDC00 + (code & 0x3FF));
}

std::string Escaped(std::string_view text,
                    std::string (*escape)(const Character&)) {
  std::string result;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    if (character.IsPrintable()) {
      result += character.bytes;
    } else {
      result += escape(character);
    }
    text.remove_prefix(character.bytes.size());
  }
  return result;
}

}  // namespace

std::string Printable(std::string_view text) { return Escaped(text, CEscape); }

std::string PrintableJson(std::string_view json) {
  return Escaped(json, JsonEscape);
}

}  // namespace qconv
