#include <fstream>

#include <gmock/gmock.h>

#include "base/limits.h"
#include "blobs/s3/s3_bucket.h"
#include "blobs/scripted_server.h"
#include "support/scratch.h"

namespace muster::blobs::s3 {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;
using Server = ScriptedServer;

Server::Answer Refuse(int status, const std::string& code, const std::string& headers = "") {
  return Server::Reply(
      status,
      "<?xml version=\"1.0\"?>\n<Error><Code>" + code +
          "</Code><Message>Why</Message><CanonicalRequest>hush</CanonicalRequest></Error>",
      headers);
}

Server::Answer Begun() { return Server::Reply(200, "<R><UploadId>u/1</UploadId></R>"); }
Server::Answer Part(const std::string& tag) {
  return Server::Reply(200, "", "ETag: " + tag + "\r\n");
}

class S3Calls : public testing::Test {
 protected:
  S3Calls() {
    WriteCredentials("first");
    Open({});
  }

  void WriteCredentials(const std::string& id) {
    std::ofstream(scratch_ / "keys") << "[default]\naws_access_key_id = " << id
                                     << "\naws_secret_access_key = hush\naws_session_token = hush2";
  }

  void Open(Options options) {
    options.tries = 3;
    options.environment = [this](const std::string& name) -> std::string {
      if (name == "AWS_ENDPOINT_URL") return server_.url();
      if (name == "AWS_SHARED_CREDENTIALS_FILE") return scratch_ / "keys";
      return name == "HOME" ? scratch_.path() : "";
    };
    bucket_ = OpenBucket("s3://b/p", std::move(options)).value();
  }

  std::vector<std::string> Lines() {
    std::vector<std::string> lines;
    for (const Server::Asked& asked : server_.asked()) lines.push_back(asked.Line());
    return lines;
  }

  const Scratch scratch_;
  Server server_;
  std::unique_ptr<Bucket> bucket_;
  const std::string two_parts_ = std::string(8 * kMiB, 'a') + "end";
};

TEST_F(S3Calls, TheyShareAConnectionAndARangeThatIsIgnoredIsCutOut) {
  server_.Script(
      {Server::Reply(206, "cd"), Server::Reply(200, "abcdef"), Refuse(416, "InvalidRange")});
  EXPECT_EQ(bucket_->Read("a b", 2, 2).value(), "cd");
  EXPECT_EQ(bucket_->Read("a b", 2, 2).value(), "cd");
  EXPECT_EQ(bucket_->Read("a b", 9, 2).value(), "");
  const Server::Asked last = server_.asked().back();
  EXPECT_EQ(last.Line(), "GET /b/p/a%20b");
  EXPECT_THAT(last.head, AllOf(HasSubstr("bytes=9-10"), HasSubstr("x-amz-security-token: hush2")));
  EXPECT_EQ(last.connection, 1);
}

TEST_F(S3Calls, WhatMayPassIsTriedAgain) {
  const Server::Answer cut_short{"HTTP/1.1 206 Any\r\nContent-Length: 4\r\n\r\nab", true};
  for (const Server::Answer& fault : {Refuse(503, "SlowDown"), Refuse(400, "RequestTimeout"),
                                      Server::Reply(502, "<html"), Server::HangUp(), cut_short}) {
    server_.Script({fault, Server::Reply(206, "abcd")});
    EXPECT_EQ(bucket_->Read("key", 0, 4).value(), "abcd") << fault.bytes;
    EXPECT_THAT(Lines(), SizeIs(2));
  }
}

TEST_F(S3Calls, TriesAreBounded) {
  server_.Script({9, Refuse(500, "InternalError")});
  const Error error = bucket_->Put("key", "bytes").error();
  EXPECT_EQ(error.code, Code::kUnavailable);
  EXPECT_THAT(error.message, AllOf(HasSubstr("PUT s3://b/p/key"), HasSubstr("500 InternalError")));
  EXPECT_THAT(Lines(), SizeIs(3));
}

TEST_F(S3Calls, ASilentServerIsGivenUpOn) {
  Open({.patience = 50ms});
  server_.Script({9, Server::Silence()});
  EXPECT_THAT(bucket_->Size("key").error().message, HasSubstr("no answer from " + server_.url()));
}

TEST_F(S3Calls, AStopEndsACallThatIsUnderWay) {
  const std::stop_source stop;
  Open({.stop = stop.get_token(), .patience = 1h});
  server_.Script({Server::Silence()});
  const std::jthread stopper([&] {
    while (server_.asked().empty()) std::this_thread::yield();
    stop.request_stop();
  });
  EXPECT_EQ(bucket_->Size("key").error().code, Code::kUnavailable);
}

TEST_F(S3Calls, ARefusalIsFinalNamesItsCureAndShowsNoSecret) {
  for (const auto& [refusal, cure] : std::vector<std::pair<Server::Answer, std::string>>{
           {Refuse(403, "SignatureDoesNotMatch"), (scratch_ / "keys").string()},
           {Refuse(400, "ExpiredToken"), "renew"},
           {Refuse(403, "RequestTimeTooSkewed"), "clock"},
           {Refuse(404, "NoSuchBucket"), "create the bucket"},
           {Server::Reply(404, "default backend"), "AWS_ENDPOINT_URL"},
           {Refuse(301, "PermanentRedirect", "x-amz-bucket-region: eu-west-1\r\n"),
            "set AWS_REGION to eu-west-1"}}) {
    server_.Script({refusal});
    const Error error = bucket_->Read("key", 0, 1).error();
    EXPECT_EQ(error.code, Code::kUnavailable);
    EXPECT_THAT(error.message, AllOf(HasSubstr(cure), Not(HasSubstr("hush"))));
    EXPECT_THAT(Lines(), SizeIs(1));
  }
  server_.Script({Refuse(404, "NoSuchKey")});
  EXPECT_EQ(bucket_->Read("key", 0, 1).error().code, Code::kNotFound);
}

TEST_F(S3Calls, CredentialsThatWereRenewedInTheFileAreTakenUp) {
  WriteCredentials("second");
  server_.Script({Refuse(400, "ExpiredToken"), Server::Reply(200)});
  EXPECT_TRUE(bucket_->Put("key", "bytes"));
  EXPECT_THAT(server_.asked().at(0).head, HasSubstr("Credential=first/"));
  EXPECT_THAT(server_.asked().at(1).head, HasSubstr("Credential=second/"));
}

TEST_F(S3Calls, APartIsRepeatedAloneAndAnErrorWithinA200IsNoSuccess) {
  server_.Script({Begun(), Part("a"), Refuse(500, "InternalError"), Part("b"),
                  Refuse(200, "InternalError"), Server::Reply(200, " <Done/>")});
  EXPECT_TRUE(bucket_->Put("k", two_parts_));
  const std::string second = "PUT /b/p/k?partNumber=2&uploadId=u%2F1";
  const std::string last = "POST /b/p/k?uploadId=u%2F1";
  ASSERT_THAT(Lines(), ElementsAre("POST /b/p/k?uploads=", "PUT /b/p/k?partNumber=1&uploadId=u%2F1",
                                   second, second, last, last));
  EXPECT_EQ(server_.asked()[3].body, "end");
  EXPECT_THAT(server_.asked()[5].body, HasSubstr("<PartNumber>2</PartNumber><ETag>b</ETag>"));
}

TEST_F(S3Calls, AnUploadThatIsGoneAtItsEndSucceededOnlyIfTheObjectIsThere) {
  const Server::Answer there{
      fmt::format("HTTP/1.1 200 Any\r\nContent-Length: {}\r\n\r\n", two_parts_.size())};
  const Server::Answer gone = Refuse(404, "NoSuchUpload");
  server_.Script({Begun(), Part("a"), Part("b"), Server::HangUp(), gone, there});
  EXPECT_TRUE(bucket_->Put("k", two_parts_));
  server_.Script({Begun(), Part("a"), Part("b"), gone, Server::Reply(404)});
  EXPECT_EQ(bucket_->Put("k", two_parts_).error().code, Code::kUnavailable);
}

TEST_F(S3Calls, AnUploadThatIsDroppedIsAborted) {
  server_.Script({Begun(), Part("a"), Server::Reply(204)});
  EXPECT_TRUE(bucket_->Begin("k", two_parts_.size()).value()->Append(two_parts_));
  EXPECT_EQ(Lines().back(), "DELETE /b/p/k?uploadId=u%2F1");
}

TEST_F(S3Calls, OnlyOurOwnOldUploadsAreAborted) {
  const std::string ours = "p/objects/aa/" + std::string(64, 'a') + ".1";
  const auto upload = [](const std::string& key, const char* id, int year) {
    return fmt::format(
        "<Upload><Key>{}</Key><UploadId>{}</UploadId><Initiated>{}-01-01T00:00:00.000Z</"
        "Initiated></Upload>",
        key, id, year);
  };
  server_.Script({Server::Reply(200, "<R>" + upload(ours, "new", 2030) + upload(ours, "old", 2010) +
                                         upload("p/video.mp4", "theirs", 2010) + "</R>"),
                  Server::Reply(204)});
  EXPECT_TRUE(bucket_->DropUploadsBefore(std::chrono::sys_days(2020y / 1 / 1)));
  EXPECT_THAT(Lines(),
              ElementsAre("GET /b?prefix=p%2F&uploads=", "DELETE /b/" + ours + "?uploadId=old"));
}

TEST_F(S3Calls, AListingIsFollowedToItsEnd) {
  server_.Script(
      {Server::Reply(200,
                     "<R><IsTruncated>true</IsTruncated><NextContinuationToken>t="
                     "</NextContinuationToken><Contents><Key>p/d/a&amp;b</Key></Contents></R>"),
       Server::Reply(200, "<R><Contents><Key>p/d/c</Key></Contents></R>")});
  std::vector<std::string> keys;
  EXPECT_TRUE(bucket_->List("d", [&](std::span<const Bucket::Object> some) {
    for (const Bucket::Object& object : some) keys.push_back(object.key);
    return Result<>();
  }));
  EXPECT_THAT(keys, ElementsAre("d/a&b", "d/c"));
  EXPECT_EQ(Lines().back(), "GET /b?continuation-token=t%3D&list-type=2&prefix=p%2Fd%2F");
}

TEST_F(S3Calls, KeysAreRemovedAThousandAtATimeAndOneThatIsRefusedIsReported) {
  server_.Script(
      {Server::Reply(200, "<DeleteResult/>"),
       Server::Reply(200,
                     "<DeleteResult><Error><Key>p/k</Key><Code>AccessDenied</Code></Error>"
                     "</DeleteResult>")});
  EXPECT_THAT(bucket_->Remove(std::vector<std::string>(1001, "k")).error().message,
              HasSubstr("s3://b/p/k: AccessDenied"));
  const Server::Asked last = server_.asked().at(1);
  EXPECT_EQ(last.body, "<Delete><Quiet>true</Quiet><Object><Key>p/k</Key></Object></Delete>");
  EXPECT_THAT(last.head, HasSubstr("content-md5: Q3onT8wOQcj/iGOKEF9bvg=="));
}

}  // namespace
}  // namespace muster::blobs::s3
