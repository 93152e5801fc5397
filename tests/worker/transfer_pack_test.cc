#include <sys/stat.h>
#include <unistd.h>

#include <gmock/gmock.h>

#include "client/glob.h"
#include "worker/transfer/pack.h"
#include "worker/transfer_files.h"

namespace muster::transfer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Packing : public FilesTest {
 protected:
  // What a user would get from them.
  std::vector<std::string> Paths(const Result<PackedOutputs>& packed) {
    if (!packed) return {packed.error().message};
    EXPECT_TRUE(Upload(remote, root, packed->blobs.sources, {}));
    const Result<Entries> entries = List(packed->result);
    if (!entries) return {entries.error().message};
    std::vector<std::string> paths;
    for (const auto& [path, entry] : *entries) {
      const char* mark = entry.kind == Entry::Kind::kDirectory ? "/" : "";
      paths.push_back(path + mark + (entry.is_executable ? "*" : "") +
                      (entry.target.empty() ? "" : " -> " + entry.target));
    }
    return paths;
  }

  std::vector<std::string> Match(const std::vector<std::string>& globs) {
    return Paths(PackMatches(root, globs, {}, {}));
  }

  Result<PackedTree> Pack(const std::vector<Placement>& placements, const Watch& watch = {}) {
    return PackTree(root, placements, {}, watch);
  }

  static re::Command Naming(std::initializer_list<const char*> paths) {
    re::Command command;
    for (const char* path : paths) command.add_output_paths(path);
    return command;
  }
};

TEST_F(Packing, ATreeIsCanonicalAndHoldsEachBlobOnce) {
  for (const char* name : {"b", "\xff", "B", "one/x", "two/x"}) Write(name, "same");
  Write("empty", "");
  fs::last_write_time(scratch / "two/x", fs::last_write_time(scratch / "one/x"));
  const auto tree = Pack({{"", ""}});
  ASSERT_TRUE(tree);
  // The file, the directory that occurs twice, and the root.
  ASSERT_EQ(tree->blobs.sources.size(), 3);
  re::Directory top;
  ASSERT_TRUE(top.ParseFromString(tree->blobs.sources.back().bytes));
  EXPECT_EQ(tree->root, BlobId::Of(top.SerializeAsString()));
  EXPECT_TRUE(blobs::CheckDirectory(top));
  EXPECT_EQ(top.files_size(), 4);
}

TEST_F(Packing, PlacementsMergeUnlessTheyDiffer) {
  Write("d/a", "1");
  Write("d/b", "2");
  EXPECT_EQ(Pack({{"d/b", "d/b"}, {"d/a", "d/a"}, {"d", "d"}})->root, Pack({{"", ""}})->root);
  EXPECT_THAT(Pack({{"d/a", "x"}, {"d/b", "x"}}).error().message, HasSubstr("different things"));
  EXPECT_EQ(Pack({{"d/a", "x"}, {"d/b", "x/y"}}).error().code, Code::kInvalid);
  EXPECT_EQ(Pack({{"d/a", "../x"}}).error().code, Code::kInvalid);
}

TEST_F(Packing, OutputsKeepTheirKindsAndMissingOnesAreLeftOut) {
  Write("w/tool", "#!");
  fs::permissions(scratch / "w/tool", fs::perms::owner_all);
  Write("w/d/e/f", "x");
  fs::create_directory(scratch / "w/d/empty");
  fs::create_symlink("../tool", scratch / "w/d/link");
  fs::create_symlink("d", scratch / "w/alias");
  re::Command command = Naming({"tool", "d", "alias", "absent", "absent/too", "tool/below"});
  command.set_working_directory("w");
  EXPECT_THAT(
      Paths(PackOutputs(root, command, {}, {})),
      ElementsAre("alias -> d", "d/", "d/e/", "d/e/f", "d/empty/", "d/link -> ../tool", "tool*"));
}

TEST_F(Packing, OldStyleOutputsHaveTheirOwnListsAndKinds) {
  Write("file", "x");
  fs::create_symlink("file", scratch / "link");
  re::Command command;
  command.add_output_files("link");
  command.add_output_directories(".");
  const re::ActionResult result = PackOutputs(root, command, {}, {})->result;
  EXPECT_EQ(result.output_file_symlinks_size(), 1);
  EXPECT_EQ(result.output_symlinks_size(), 0);
  EXPECT_EQ(result.output_directories(0).path(), ".");
  command.add_output_directories("file");
  EXPECT_EQ(PackOutputs(root, command, {}, {}).error().code, Code::kConflict);
}

TEST_F(Packing, ParentsComeBeforeTheirChildrenInATree) {
  Write("d/a/x", "1");
  Write("d/b/a/x", "1");
  re::Command command = Naming({"d"});
  command.set_output_directory_format(re::Command::TREE_AND_DIRECTORY);
  const auto packed = PackOutputs(root, command, {}, {});
  ASSERT_TRUE(Upload(remote, root, packed->blobs.sources, {}));
  const re::OutputDirectory& output = packed->result.output_directories(0);
  re::Tree tree;
  ASSERT_TRUE(tree.ParseFromString(remote.blobs.at(*blobs::FromWire(output.tree_digest()))));
  ASSERT_EQ(tree.children_size(), 2);
  EXPECT_EQ(tree.children(0).directories_size(), 1);
  EXPECT_EQ(tree.children(1).files_size(), 1);
  EXPECT_EQ(remote.blobs.at(*blobs::FromWire(output.root_directory_digest())),
            tree.root().SerializeAsString());
}

TEST_F(Packing, NoLinkIsFollowed) {
  Write("real/secret", "x");
  fs::create_symlink("real", scratch / "link");
  EXPECT_THAT(Paths(PackOutputs(root, Naming({"link/secret"}), {}, {})), IsEmpty());
  EXPECT_THAT(Match({"link/*", "l*/secret"}), IsEmpty());
  EXPECT_THAT(Match({"**/secret"}), ElementsAre("real/", "real/secret"));
}

TEST_F(Packing, NorIsOneThatAppearsBeforeTheFileIsSent) {
  Write("d/file", "x");
  const auto tree = Pack({{"", ""}});
  fs::rename(scratch / "d", scratch / "moved");
  fs::create_symlink("moved", scratch / "d");
  EXPECT_THAT(Upload(remote, root, tree->blobs.sources, {}).error().message,
              HasSubstr("'d/file' changed"));
}

TEST_F(Packing, AnAbsoluteLinkNeedsLeave) {
  fs::create_symlink(scratch / "x", scratch / "link");
  EXPECT_EQ(PackOutputs(root, Naming({"link"}), {}, {}).error().code, Code::kConflict);
  EXPECT_THAT(Paths(PackOutputs(root, Naming({"link"}), {.allows_absolute_links = true}, {})),
              ElementsAre("link -> " + (scratch / "x").string()));
}

TEST_F(Packing, AnotherUsersPrivateFileIsRefused) {
  Write("file", "x");
  const PackOptions another{.maker = ::geteuid() + 1};
  fs::permissions(scratch / "file", fs::perms::owner_read | fs::perms::others_read);
  EXPECT_TRUE(PackOutputs(root, Naming({"file"}), another, {}));
  fs::permissions(scratch / "file", fs::perms::owner_read);
  EXPECT_EQ(PackOutputs(root, Naming({"file"}), another, {}).error().code, Code::kConflict);
  EXPECT_TRUE(PackOutputs(root, Naming({"file"}), {.maker = ::geteuid()}, {}));
}

TEST_F(Packing, AFifoIsNeverWaitedFor) {
  Write("file", "x");
  ASSERT_EQ(::mkfifo((scratch / "pipe").c_str(), S_IRWXU), 0);
  const auto tree = Pack({{"", ""}});
  EXPECT_THAT(tree->blobs.special, ElementsAre("pipe"));
  EXPECT_THAT(Match({"pipe/*", "pipe"}), IsEmpty());
  fs::rename(scratch / "pipe", scratch / "file");
  EXPECT_EQ(Upload(remote, root, tree->blobs.sources, {}).error().code, Code::kConflict);
}

TEST_F(Packing, TheDepthIsLimited) {
  std::string path = "d";
  for (std::size_t depth = 1; depth < kMaxTreeDepth; ++depth) path += "/d";
  Write(path + "/file", "x");
  EXPECT_TRUE(Pack({{"", ""}}));
  EXPECT_EQ(Match({"d"}).size(), kMaxTreeDepth + 1);
  EXPECT_EQ(Pack({{"", "more"}}).error().code, Code::kConflict);
  Write(path + "/d/file", "x");
  EXPECT_EQ(Pack({{"", ""}}).error().code, Code::kConflict);
}

TEST_F(Packing, ItStopsInTheMiddleOfAFile) {
  Write("big", std::string(4 * kMiB, 'x'));
  std::stop_source stop;
  std::int64_t read = 0;
  const auto on_progress = [&](std::int64_t bytes) {
    read += bytes;
    if (read > 0) stop.request_stop();
  };
  EXPECT_EQ(Pack({{"", ""}}, {stop.get_token(), on_progress}).error().code, Code::kCancelled);
  EXPECT_LT(read, kMiB);
}

TEST_F(Packing, AFileThatShrinksIsSaidToHaveChanged) {
  Write("big", std::string(4 * kMiB, 'x'));
  const auto shrink = [&](std::int64_t bytes) {
    if (bytes > 0) Write("big", "");
  };
  EXPECT_THAT(Pack({{"", ""}}, {.on_progress = shrink}).error().message,
              HasSubstr("'big' changed while it was read"));
}

TEST_F(Packing, GlobsAreTheShells) {
  for (const char* name : {"a.o", "b.c", ".h.o", "é.c", "s/c.o", "s/t/d.o", "s/.x", ".g/e.o"})
    Write(name, "x");
  EXPECT_THAT(Match({"*.o"}), ElementsAre("a.o"));
  EXPECT_THAT(Match({"?.c", "./[a-b].o"}), ElementsAre("a.o", "b.c", "é.c"));
  EXPECT_THAT(Match({"**/*.o"}), ElementsAre("a.o", "s/", "s/c.o", "s/t/", "s/t/d.o"));
  EXPECT_THAT(Match({"s/**/**/d.o", ".*.o"}), ElementsAre(".h.o", "s/", "s/t/", "s/t/d.o"));
  EXPECT_THAT(Match({"s/", "s/c.o"}), ElementsAre("s/", "s/.x", "s/c.o", "s/t/", "s/t/d.o"));
  EXPECT_EQ(Match({"."}).size(), 11);
  EXPECT_EQ(Match({"**"}).size(), 11);
}

TEST(Glob, StaysInItsDirectory) {
  for (const char* glob : {"", "/etc/*", "..", "a/../b", "**/.."})
    EXPECT_FALSE(CheckGlob(glob)) << glob;
  for (const char* glob : {"a..b", "..a", "./a//b/", "\xff*"}) EXPECT_TRUE(CheckGlob(glob)) << glob;
}

}  // namespace
}  // namespace muster::transfer
