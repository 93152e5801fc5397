#include <fstream>

#include <gmock/gmock.h>

#include "blobs/s3/settings.h"
#include "support/scratch.h"

namespace muster::blobs::s3 {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using Variables = std::map<std::string, std::string>;

// The keys, the calls and their signatures are the examples in S3's API reference.
TEST(S3Signature, IsThatOfAmazonsExamples) {
  const auto sign = [](const Call& call) {
    return Sign(call, "examplebucket.s3.amazonaws.com", "us-east-1",
                {.key_id = "AKIAIOSFODNN7EXAMPLE",
                 .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
                std::chrono::sys_days(2013y / 5 / 24))
        .headers.at("authorization");
  };
  EXPECT_EQ(sign({.path = "/test.txt", .headers = {{"range", "bytes=0-9"}}}),
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_THAT(sign({.method = "PUT",
                    .path = "/test$file.text",
                    .headers = {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                                {"x-amz-storage-class", "REDUCED_REDUNDANCY"}},
                    .body = "Welcome to Amazon S3."}),
              EndsWith("98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
  EXPECT_THAT(sign({.path = "/", .query = {{"prefix", "J"}, {"max-keys", "2"}}}),
              EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(S3Location, IsABucketAndAnOptionalPrefix) {
  const auto parts = [](std::string_view url) {
    const Result<Location> location = Location::Parse(url);
    return location ? location->bucket + " " + location->prefix : location.error().message;
  };
  EXPECT_EQ(parts("s3://a.b"), "a.b ");
  EXPECT_EQ(parts("s3://a/"), "a ");
  EXPECT_EQ(parts("s3://a/b/c-1/"), "a b/c-1/");
  for (const char* bad : {"s3://", "s3://a//b", "s3://a/../b", "s3://a?region=b", "s3://me:hush@a"})
    EXPECT_THAT(parts(bad), AllOf(HasSubstr("s3://BUCKET"), Not(HasSubstr("hush")))) << bad;
}

// It makes no calls.
class S3Settings : public testing::Test {
 protected:
  void Write(const std::string& name, const std::string& text) {
    std::filesystem::create_directory(home_ / ".aws");
    std::ofstream(home_ / (".aws/" + name)) << text;
  }

  std::string Find(Variables variables = {}, const std::string& bucket = "b") {
    variables["HOME"] = home_.path();
    const auto found =
        FindSettings(bucket, [&](const std::string& name) { return variables[name]; });
    if (!found) return found.error().message;
    const auto& [id, secret, token] = found->credentials;
    return fmt::format("{}{} {} {}:{}:{}", found->peer.url, found->path, found->region, id, secret,
                       token);
  }

  const Scratch home_;
  const std::string keys_ = "[default]\naws_access_key_id = id\naws_secret_access_key = hu/s+h=\n";
};

TEST_F(S3Settings, VariablesComeBeforeFilesAndCredentialsAreNeverMixed) {
  Write("credentials", keys_ + "aws_session_token = t\n");
  Write("config", "[default]\nregion = eu-west-1\naws_access_key_id = other\n");
  EXPECT_EQ(Find(), "https://b.s3.eu-west-1.amazonaws.com eu-west-1 id:hu/s+h=:t");
  EXPECT_EQ(Find({{"AWS_ACCESS_KEY_ID", "i"},
                  {"AWS_SECRET_ACCESS_KEY", "s"},
                  {"AWS_REGION", "r"},
                  {"AWS_ENDPOINT_URL", "http://all.invalid"},
                  {"AWS_ENDPOINT_URL_S3", "http://s3.invalid:8333/"}}),
            "http://s3.invalid:8333/b r i:s:");
  EXPECT_THAT(Find({{"AWS_ACCESS_KEY_ID", "i"}}), HasSubstr("only one of AWS_ACCESS_KEY_ID"));
}

TEST_F(S3Settings, AProfileHasItsOwnKeysEndpointAndStyle) {
  Write("credentials", keys_ + "[ci]\naws_access_key_id=c\naws_secret_access_key=d\n");
  Write("config",
        "[profile  ci]\nservices = own\ns3 =\n  addressing_style = virtual\nregion = r\n"
        "[services own]\ns3 =\n  endpoint_url = https://s3.invalid\n"
        "sqs =\n  endpoint_url = https://sqs.invalid\n");
  EXPECT_EQ(Find({{"AWS_PROFILE", "ci"}}), "https://b.s3.invalid r c:d:");
  EXPECT_THAT(Find({}, "a.b"), HasSubstr("https://s3.us-east-1.amazonaws.com/a.b "));
  EXPECT_THAT(Find({{"AWS_PROFILE", "cj"}}), HasSubstr("has no [cj]"));
}

TEST_F(S3Settings, AFileIsReadHoweverItWasSaved) {
  Write("credentials", keys_);
  const std::string clean = Find();
  ASSERT_THAT(clean, EndsWith(" id:hu/s+h=:"));
  for (const char* text :
       {"\xEF\xBB\xBF[default]\r\naws_access_key_id = id\r\naws_secret_access_key = hu/s+h=",
        "# mine\n\n [ default ] ; all\n  AWS_ACCESS_KEY_ID=id # old\n  "
        "aws_secret_access_key:\thu/s+h= \n"}) {
    Write("credentials", text);
    EXPECT_EQ(Find(), clean);
  }
}

TEST_F(S3Settings, WhatIsWrongIsNamedAndNeverQuoted) {
  EXPECT_THAT(Find(), AllOf(HasSubstr("no credentials"), HasSubstr("no metadata service")));
  for (const auto& [text, complaint] : Variables{
           {"[default]\n\nhush\n", "credentials:3: expected"},
           {"aws_secret_access_key = hush\n", "credentials:1: expected [PROFILE]"},
           {std::string("\xFF\xFE[\0d\0", 6), "not UTF-8"},
           {"[default]\naws_access_key_id = a\naws_secret_access_key = \"hush\"\n", "a quote"}}) {
    Write("credentials", text);
    EXPECT_THAT(Find(), AllOf(HasSubstr(complaint), Not(HasSubstr("hush"))));
  }
  Write("credentials", "");
  Write("config", "[default]\raws_access_key_id = id\r");
  EXPECT_THAT(Find(), AllOf(HasSubstr("only one"), HasSubstr(".aws/config")));
  Write("credentials", keys_);
  for (const auto& [name, value] : Variables{{"AWS_ENDPOINT_URL", "https://me:hush@s3.invalid"},
                                             {"AWS_ENDPOINT_URL_S3", "s3.invalid:9000"},
                                             {"AWS_REGION", "us-east-1\r"},
                                             {"AWS_CA_BUNDLE", home_ / "none.pem"}}) {
    EXPECT_THAT(Find({{name, value}}), AllOf(HasSubstr(name), Not(HasSubstr("hush"))));
  }
}

}  // namespace
}  // namespace muster::blobs::s3
