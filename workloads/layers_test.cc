#include "workloads/layers.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

using ::testing::HasSubstr;

constexpr char kHeader[] =
    "network,height,width,in_channels,out_channels,kernel_h,kernel_w,stride,"
    "pad,dilation,groups,count\r\n";

std::string ErrorOf(const std::string& rows) {
  return std::string(ParseLayers(kHeader + rows).status().message());
}

TEST(LayersTest, DerivesGeometry) {
  const auto layers =
      ParseLayers(kHeader + std::string("net,10,20,8,6,3,5,2,1,2,2,4\r\n\r\n"));
  ASSERT_TRUE(layers.ok()) << layers.status();
  ASSERT_EQ(layers->size(), 1);
  const LayerShape& layer = layers->front();
  EXPECT_EQ(layer.output_height(), 4);
  EXPECT_EQ(layer.output_width(), 7);
  EXPECT_EQ(layer.operations(), 2 * (4 * 7 * 6) * (3 * 5 * 4));
  EXPECT_EQ(layer.count, 4);
  EXPECT_EQ(layer.Name(), "10x20x8->6 3x5 s2 d2 g2");
}

TEST(LayersTest, BuiltInResNet50IsWhole) {
  int count = 0;
  double operations = 0;
  for (const LayerShape& layer : BuiltInLayers()) {
    if (layer.network != "resnet50") continue;
    count += layer.count;
    operations += layer.count * layer.operations();
  }
  EXPECT_EQ(count, 53);
  EXPECT_NEAR(operations / 2e9, 4.09, 0.01);
}

TEST(LayersTest, ReadsWhatSpreadsheetsSave) {
  const std::string header = kHeader;
  const std::string row = "net,10,20,8,6,3,5,2,1,2,2,4\r\n";
  const std::string plain = header + row;
  for (const std::string& text : {
           "\xEF\xBB\xBF" + plain,
           absl::StrReplaceAll(plain, {{",", ";"}}),
           absl::StrReplaceAll(plain, {{",", "\t"}, {"\n", ""}}),
           absl::StrReplaceAll(plain, {{",", ", "}, {"\r", ",,"}}),
           absl::StrReplaceAll(plain, {{"net,10", R"("net","10.00")"},
                                       {"network", R"("network")"}}),
           absl::AsciiStrToUpper(absl::StrReplaceAll(header, {{"_", " "}})) +
               row,
           absl::StrCat("My layers,,\n,,\n", header, ",,,\n\n", row, ",,,"),
       }) {
    const auto layers = ParseLayers(text);
    ASSERT_TRUE(layers.ok()) << text << layers.status();
    ASSERT_EQ(layers->size(), 1) << text;
    EXPECT_EQ(layers->front().Line(), "net\t10\t20\t8\t6\t3\t5\t2\t1\t2\t2\t4");
  }
  const auto layers =
      ParseLayers(header + R"("a, ""b""",8,8,4,4,3,3,1,1,1,1,1)");
  ASSERT_TRUE(layers.ok()) << layers.status();
  EXPECT_EQ(layers->front().network, R"(a, "b")");
}

TEST(LayersTest, RefusesWhatItCouldMisread) {
  EXPECT_THAT(ErrorOf("n,8,8,1.000,4,3,3,1,1,1,1,1"),
              HasSubstr("in_channels: got \"1.000\""));
  EXPECT_THAT(ErrorOf("n,8,8,1,024,4,3,3,1,1,1,1,1"), HasSubstr("13 values"));
  EXPECT_THAT(ErrorOf(",8,8,4,4,3,3,1,1,1,1,1"), HasSubstr("network"));
  EXPECT_THAT(ErrorOf("\n\"n,8"), HasSubstr("line 3: a quote"));
  EXPECT_THAT(ErrorOf(std::string("n\0", 2)), HasSubstr("UTF-16"));
  EXPECT_THAT(ParseLayers("n,8,8").status().message(), HasSubstr("no header"));
  EXPECT_THAT(
      ParseLayers("network,Network,in_channels\na,b,1").status().message(),
      HasSubstr("more than one column"));
}

TEST(LayersTest, ErrorsNameTheCause) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("no layers"));
  EXPECT_THAT(ErrorOf("n,1,2"), HasSubstr("line 2: got 3 values"));
  EXPECT_THAT(ErrorOf("n,8,8,4,4,3,3,0,1,1,1,1"), HasSubstr("stride"));
  EXPECT_THAT(ErrorOf("n,8,8,4,4,3,3,1,1,1,3,1"), HasSubstr("groups"));
  EXPECT_THAT(ErrorOf("n,2,2,4,4,3,3,2,0,1,1,1"), HasSubstr("kernel"));
  EXPECT_THAT(ParseLayers("network,in_channels\nn,1").status().message(),
              HasSubstr("no column \"height\""));
  EXPECT_THAT(ReadLayers("absent.csv").status().message(),
              HasSubstr("absent.csv"));
}

}  // namespace
}  // namespace qconv
