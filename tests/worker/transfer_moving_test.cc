#include <gmock/gmock.h>

#include "worker/transfer_files.h"

namespace muster::transfer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Kind = Entry::Kind;

const std::string kLarge(kSmallBlobBytes + 1, 'L');

class Moving : public FilesTest {
 protected:
  Source InFile(const std::string& path, const std::string& bytes) {
    Write(path, bytes);
    return {.id = BlobId::Of(bytes), .path = path};
  }

  Result<> Send(const std::vector<Source>& sources) { return Upload(remote, root, sources, {}); }

  Entry File(const std::string& bytes) { return {.kind = Kind::kFile, .id = remote.Put(bytes)}; }

  re::ActionResult WithFile(const std::string& path) {
    re::ActionResult result;
    re::OutputFile& file = *result.add_output_files();
    file.set_path(path);
    *file.mutable_digest() = blobs::ToWire(remote.Put("x"));
    return result;
  }

  re::ActionResult WithTree(const re::Tree& tree) {
    re::ActionResult result;
    re::OutputDirectory& output = *result.add_output_directories();
    output.set_path("d");
    *output.mutable_tree_digest() = blobs::ToWire(remote.Put(tree.SerializeAsString()));
    return result;
  }

  static void Hold(re::Directory& parent, const std::string& name, const re::Directory& child) {
    re::DirectoryNode& node = *parent.add_directories();
    node.set_name(name);
    *node.mutable_digest() = blobs::ToWire(BlobId::Of(child.SerializeAsString()));
  }

  [[nodiscard]] std::ptrdiff_t CountFiles() const {
    return std::distance(fs::recursive_directory_iterator(scratch.path()), {});
  }
};

TEST_F(Moving, ALittleIsSentInOneCall) {
  ASSERT_TRUE(Send({Source::Of("a"), InFile("b", "b"), Source::Of(""), Source::Of("a")}));
  EXPECT_THAT(remote.calls, ElementsAre(Pair("PutBatch", 1)));
  EXPECT_EQ(remote.blobs.size(), 2);
}

TEST_F(Moving, WhatTheServerHasIsNotSentAgain) {
  const std::vector sources = {InFile("large", kLarge), Source::Of(kLarge + "!"), Source::Of("a")};
  ASSERT_TRUE(Send(sources));
  ASSERT_TRUE(Send(sources));
  EXPECT_THAT(remote.calls,
              ElementsAre(Pair("FindMissing", 2), Pair("PutBatch", 1), Pair("Write", 2)));
}

TEST_F(Moving, BatchesAreBoundedInCountAndInBytes) {
  std::vector<Source> sources;
  for (std::size_t i = 0; i <= kMaxBatchBlobs; ++i)
    sources.push_back(Source::Of(std::to_string(i)));
  for (const char fill : {'a', 'b', 'c'})
    sources.push_back(Source::Of(std::string(kSmallBlobBytes, fill)));
  ASSERT_TRUE(Send(sources));
  EXPECT_EQ(remote.calls["PutBatch"], 3);

  std::vector<BlobId> ids = {BlobId::Of(""), remote.Put(kLarge)};
  for (const Source& source : sources) ids.push_back(source.id);
  std::size_t taken = 0;
  const auto take = [&](const BlobId& id, const std::string& bytes) {
    taken += BlobId::Of(bytes) == id ? 1 : 0;
    return Result<>();
  };
  ASSERT_TRUE(Download(remote, ids, take, {}));
  EXPECT_EQ(taken, ids.size());
  EXPECT_EQ(remote.calls["GetBatch"], 3);
  EXPECT_EQ(remote.calls["Read"], 1);
}

TEST_F(Moving, AFileThatChangedIsNamedUnlessItOnlyGrew) {
  for (const std::string& bytes : {std::string("small"), kLarge}) {
    const Source source = InFile("file", bytes);
    Write("file", "?" + bytes.substr(1));
    EXPECT_THAT(Send({source}).error().message, HasSubstr("'file' changed while it was read"));
    Write("file", bytes + "more");
    EXPECT_TRUE(Send({source}));
  }
}

TEST_F(Moving, WhatArrivesIsChecked) {
  for (const std::string& bytes : {std::string("small"), kLarge}) {
    const BlobId id = BlobId::Of(bytes);
    EXPECT_EQ(Download(remote, id, {}).error().code, Code::kNotFound);
    for (const std::string& wrong : {"?" + bytes.substr(1), bytes + "?", bytes.substr(1)}) {
      remote.blobs[id] = wrong;
      EXPECT_EQ(Download(remote, id, {}).error().code, Code::kDamaged);
    }
  }
}

TEST_F(Moving, AReportThatLeadsElsewhereIsRefused) {
  for (const char* path : {"../x", "/x", "a/../../x", "a//b", "", "unasked"})
    EXPECT_EQ(List(WithFile(path)).error().code, Code::kInvalid) << path;

  re::ActionResult through_link = WithFile("a/b");
  ASSERT_TRUE(List(through_link));
  through_link.add_output_symlinks()->set_path("a");
  through_link.mutable_output_symlinks(0)->set_target("..");
  EXPECT_THAT(List(through_link).error().message, HasSubstr("two different outputs are at 'a'"));
}

TEST_F(Moving, SoIsABrokenTree) {
  for (const char* name : {"..", "a/b", ""}) {
    re::Tree tree;
    Hold(*tree.mutable_root(), name, {});
    EXPECT_EQ(List(WithTree(tree)).error().code, Code::kInvalid) << name;
  }
  re::Directory child;
  Hold(child, "empty", {});
  re::Tree tree;
  Hold(*tree.mutable_root(), "child", child);
  EXPECT_THAT(List(WithTree(tree)).error().message, HasSubstr("'d/child' is not in its tree"));
  *tree.add_children() = child;
  EXPECT_EQ(List(WithTree(tree))->size(), 3);
}

TEST_F(Moving, AndOneThatIsTooDeep) {
  re::Tree tree;
  for (std::size_t depth = 0; depth <= kMaxTreeDepth; ++depth) {
    re::Directory& child = *tree.add_children();
    child.Swap(tree.mutable_root());
    Hold(*tree.mutable_root(), "a", child);
  }
  EXPECT_THAT(List(WithTree(tree)).error().message, HasSubstr("too deep"));
}

TEST_F(Moving, UnpackingReplacesALinkAndNeverWritesThroughOne) {
  Write("real/file", "mine");
  fs::create_symlink("real/file", scratch / "name");
  fs::create_symlink("real", scratch / "d");
  ASSERT_TRUE(Unpack(remote, {{"name", File("theirs")}}, root, {}));
  EXPECT_EQ(ReadFile(scratch / "name"), "theirs");
  EXPECT_EQ(Unpack(remote, {{"d", {}}, {"d/file", File("theirs")}}, root, {}).error().code,
            Code::kConflict);
  EXPECT_EQ(Unpack(remote, {{"real", File("theirs")}}, root, {}).error().code, Code::kConflict);
  EXPECT_EQ(ReadFile(scratch / "real/file"), "mine");
  EXPECT_EQ(CountFiles(), 4);
}

TEST_F(Moving, AFileArrivesWholeOrNotAtAll) {
  Write("file", "old");
  const Entries entries = {{"file", File(kLarge)}};
  remote.blobs.begin()->second.back() = '?';
  EXPECT_EQ(Unpack(remote, entries, root, {}).error().code, Code::kDamaged);
  EXPECT_EQ(ReadFile(scratch / "file"), "old");
  EXPECT_EQ(CountFiles(), 1);

  remote.Put(kLarge);
  ASSERT_TRUE(Unpack(remote, entries, root, {}));
  EXPECT_TRUE(ReadFile(scratch / "file") == kLarge);
  remote.blobs.clear();
  EXPECT_TRUE(Unpack(remote, entries, root, {})) << "what is there already needs no blob";
}

}  // namespace
}  // namespace muster::transfer
