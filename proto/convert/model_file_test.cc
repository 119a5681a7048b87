#include "qconv/model_file.h"

#include <cstddef>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

using ::testing::HasSubstr;

v1::Model Small() {
  v1::Model model;
  // As long as a digest, so that the plain form starts almost as a header does.
  model.set_name(std::string(32, 'n'));
  model.add_nodes()->mutable_conv()->mutable_weights()->set_data("weights");
  model.add_outputs("y");
  return model;
}

TEST(ModelFileTest, OpensWithOrWithoutADigestAndStaysAModel) {
  const std::string plain = Small().SerializeAsString();
  const std::string file = SerializeModelFile(Small());
  EXPECT_EQ(ParseModelFile(plain).value().SerializeAsString(), plain);
  EXPECT_EQ(ParseModelFile(file).value().SerializeAsString(), plain);
  v1::Model parsed;
  ASSERT_TRUE(parsed.ParseFromString(file));
  EXPECT_EQ(parsed.SerializeAsString(), plain);
}

TEST(ModelFileTest, RefusesEveryChangedByteAndEveryCut) {
  const std::string file = SerializeModelFile(Small());
  for (size_t at = 0; at < file.size(); ++at) {
    EXPECT_FALSE(ParseModelFile(file.substr(0, at)).ok()) << at;
    for (int flipped = 1; flipped < 256; ++flipped) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ flipped);
      ASSERT_THAT(ParseModelFile(damaged).status().message(),
                  HasSubstr("does not match its digest"))
          << at;
    }
  }
}

TEST(ModelFileTest, RefusesAZeroedStartAnExtensionAndAStrayDigest) {
  const std::string file = SerializeModelFile(Small());
  v1::Model stray = Small();
  stray.set_file_digest("digest");
  for (const std::string& damaged :
       {std::string(36, '\0') + file.substr(36), file + file, file + '\0',
        stray.SerializeAsString()}) {
    EXPECT_THAT(ParseModelFile(damaged).status().message(),
                HasSubstr("damaged"));
  }
  EXPECT_EQ(SerializeModelFile(stray), file);
}

}  // namespace
}  // namespace qconv
