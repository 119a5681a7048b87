#include "server/http/json_string.h"

#include "base/printable.h"
#include "boost/json/serialize.hpp"

namespace qconv::server {

std::string JsonString(std::string_view text) {
  return PrintableJson(boost::json::serialize(boost::json::string_view(text)));
}

}  // namespace qconv::server
