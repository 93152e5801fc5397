#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <set>

#include "worker/staging/folders.h"
#include "worker/staging_fixture.h"

namespace muster::staging {
namespace {

// Keeps the size, and puts back the mode and the times.
void Tamper(const fs::path& path) {
  struct stat before{};
  ASSERT_EQ(::stat(path.c_str(), &before), 0);
  ASSERT_EQ(::chmod(path.c_str(), 0644), 0);
  ASSERT_TRUE(WriteAt(*OpenFile(path, O_WRONLY), 0, "!"));
  ASSERT_EQ(::chmod(path.c_str(), before.st_mode), 0);
  const std::array<timespec, 2> times = {before.st_atim, before.st_mtim};
  ASSERT_EQ(::utimensat(AT_FDCWD, path.c_str(), times.data(), 0), 0);
}

TEST_F(StagingTest, NothingIsOnDiskUntilATaskNeedsItAndOnlyTheCacheStays) {
  EXPECT_EQ(Count(scratch.path()), 0);
  Staged(Action(Listing({{"a", "1"}})));
  Start();
  EXPECT_EQ(Count(Slot() / "tasks"), 0);
  EXPECT_EQ(Count(Slot() / "cache"), 1);
}

TEST_F(StagingTest, AnActionGetsItsTreeItsWorkingDirectoryAndTheParentsOfItsOutputs) {
  re::Directory root = Listing({{"empty", ""}, {"run.sh", "x"}, {"same", "x"}});
  AddFolder(root, "hollow", {});
  AddFolder(root, "sub \xff", Listing({{"big", Large('b')}, {"big.sh", Large('b')}}));
  AddLink(root, "up", "../elsewhere");
  re::Command command;
  command.set_working_directory("hollow/work");
  command.add_output_paths("out/deep/file");
  command.add_output_files("ignored/file");
  const auto task = Staged(Action(root, command));
  EXPECT_EQ(Read(In(task, "empty")), "");
  EXPECT_EQ(Read(In(task, "sub \xff/big.sh")), Large('b'));
  for (const char* path : {"run.sh", "sub \xff/big.sh"})
    EXPECT_EQ(Status(In(task, path)).st_mode & 0700, 0500);
  for (const char* path : {"same", "sub \xff/big"})
    EXPECT_EQ(Status(In(task, path)).st_mode & 0700, 0400);
  EXPECT_EQ(fs::read_symlink(In(task, "up")), "../elsewhere");
  EXPECT_EQ(Count(In(task, "hollow/work")), 1);
  EXPECT_EQ(Count(In(task, "hollow/work/out/deep")), 0);
}

TEST_F(StagingTest, AnUploadIsWritableAndItsEqualFilesAreApart) {
  re::Directory root = Listing({{"a", Large('a')}, {"b", Large('a')}, {"c", "small"}});
  AddLink(root, "link", "/etc");
  const auto task = Staged(Upload(root));
  for (const char* path : {"a", "b", "c"}) EXPECT_NE(Status(In(task, path)).st_mode & S_IWUSR, 0);
  std::ofstream(In(task, "a")) << "changed";
  EXPECT_EQ(Read(In(task, "b")), Large('a'));
  EXPECT_EQ(fs::read_symlink(In(task, "link")), "/etc");
}

TEST_F(StagingTest, ATinyActionTakesThreeRoundTripsAndARepeatFetchesOnlyItsCommand) {
  const re::Directory root = Listing({{"a", "1"}, {"b", "2"}});
  EXPECT_TRUE(Report(Staged(Action(root))).get().outcome().has_exit_code());
  EXPECT_EQ(remote->calls, (std::map<std::string, int>{{"GetBatch", 2}, {"PutBatch", 1}}));
  Staged(Action(root));
  EXPECT_EQ(remote->calls["GetBatch"], 3);
}

TEST_F(StagingTest, ATreeThatBreaksARuleIsTheTasksFault) {
  EXPECT_THAT(Refusal(Action(Listing({{"../out", "x"}}))), HasSubstr("no slash"));
  re::Directory absolute;
  AddLink(absolute, "link", "/etc");
  EXPECT_THAT(Refusal(Action(absolute)), HasSubstr("'link' has an absolute target"));
  re::Command climbs;
  climbs.add_output_paths("../out");
  EXPECT_THAT(Refusal(Action({}, climbs)), HasSubstr("not a path within"));

  const auto nested = [&](int depth, const std::vector<std::string>& names) {
    re::Directory tree;
    for (int level = 0; level < depth; ++level) {
      const re::Directory child = std::exchange(tree, {});
      for (const std::string& name : names) AddFolder(tree, name, child);
    }
    return Action(tree);
  };
  EXPECT_THAT(Refusal(nested(kMaxTreeDepth + 1, {"d"})), HasSubstr("deep"));
  EXPECT_THAT(Refusal(nested(17, {std::string(255, 'd')})), HasSubstr("longer than"));
  EXPECT_THAT(Refusal(nested(30, {"a", "b"})), HasSubstr("entries"));
  EXPECT_EQ(Count(scratch.path()), 0);
  EXPECT_TRUE(fs::exists(In(Staged(nested(kMaxTreeDepth, {"d"})), "d/d")));
}

TEST_F(StagingTest, NoDirectoryIsMadeThroughALinkOrAFile) {
  fs::create_directory(scratch / "outside");
  re::Directory root = Listing({{"file", "x"}});
  AddLink(root, "link", "../../../../outside");
  for (const std::string name : {"file", "link"}) {
    re::Command command;
    command.add_output_paths(name + "/made/out");
    EXPECT_THAT(Refusal(Action(root, command)), HasSubstr("'" + name + "' is not a directory"));
  }
  EXPECT_EQ(Count(scratch / "outside"), 0);
}

TEST_F(StagingTest, AMissingOrDamagedBlobIsNotTheWorkersFault) {
  const re::Directory root = Listing({{"a", Large('a')}});
  remote->blobs.at(BlobId::Of(Large('a'))) = Large('b');
  EXPECT_THAT(Refusal(Action(root)), HasSubstr("does not match"));
  remote->blobs.erase(BlobId::Of(Large('a')));
  EXPECT_THAT(Refusal(Upload(root)), testing::ContainsRegex("submit it again.*--max-blobs"));
  EXPECT_EQ(Count(Slot() / "cache"), 0);
}

TEST_F(StagingTest, AnUploadThatIsSentAgainIsWaitedFor) {
  options.patience_for_uploads = 1h;
  Start();
  remote->before_read = [tries = 0](const std::stop_token&) mutable {
    return ++tries == 1 ? Fail(Code::kNotFound, "not yet") : Result<>();
  };
  EXPECT_EQ(Read(In(Staged(Upload(Listing({{"a", Large('a')}}))), "a")), Large('a'));
}

TEST_F(StagingTest, ATaskThatTampersHarmsNoOtherBeforeDuringOrAfter) {
  const Files files = {{"large", Large('a')}, {"small", "small"}};
  const re::Directory root = Listing(files);
  for (int round = 0; round < 20; ++round) {
    auto vandal = Staged(Action(root));
    const auto before = round % 2 == 0 ? Staged(Action(root)) : vandal;
    for (const auto& [name, bytes] : files) {
      ASSERT_TRUE(Read(In(vandal, name)) == bytes);
      Tamper(In(vandal, name));
      ASSERT_TRUE(before == vandal || Read(In(before, name)) == bytes);
      ASSERT_TRUE(round % 3 == 0 || Read(In(Staged(Action(root)), name)) == bytes);
    }
  }
}

TEST_F(StagingTest, AWriteThroughAMappingIsNoticedWhereItMovesNoTime) {
  const Scratch memory("/dev/shm");
  options.base = memory.path();
  Start();
  const re::Directory root = Listing({{"a", Large('a')}});
  for (int round = 0; round < 20; ++round) {
    const auto task = Staged(Upload(root));
    const Fd file = *OpenFile(In(task, "a"), O_RDWR);
    void* mapping = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    auto* first = static_cast<volatile char*>(mapping);
    const char found = *first;
    *first = '!';
    ::munmap(mapping, 1);
    EXPECT_EQ(found, 'a');
  }
  stager.reset();
}

TEST_F(StagingTest, ALargeFileThatWasLeftAloneIsLentAgain) {
  const re::Directory root = Listing({{"a", Large('a')}});
  std::set<ino_t> seen;
  // A task gets a new copy while the directories of those before it are still being removed.
  while (seen.insert(Status(In(Staged(Action(root)), "a")).st_ino).second)
    ASSERT_LT(seen.size(), 50);
  EXPECT_EQ(Count(Slot() / "cache"), seen.size());
  EXPECT_EQ(remote->calls["Read"], 1);
}

TEST_F(StagingTest, TheCacheOutlivesTheWorkerButIsNotTakenOnTrust) {
  const Files files = {{"large", Large('a')}, {"small", "small"}};
  const re::Directory root = Listing(files);
  Staged(Action(root));
  for (const bool is_torn : {false, true}) {
    Start();
    for (const auto& entry : fs::directory_iterator(Slot() / "cache")) {
      if (is_torn) Tamper(entry.path());
    }
    const auto task = Staged(Action(root));
    for (const auto& [name, bytes] : files) EXPECT_TRUE(Read(In(task, name)) == bytes);
    EXPECT_EQ(remote->calls["Read"], is_torn);
    EXPECT_EQ(remote->calls["GetBatch"], 1 + is_torn);
  }
}

TEST_F(StagingTest, TheLeastRecentlyUsedGoesAndInputsLargerThanTheCacheStillRun) {
  options.max_cache_bytes = 8 * kKiB;  // Two small files.
  Start();
  for (const char* bytes : {"a", "b", "a", "c"}) Staged(Action(Listing({{"f", bytes}})));
  const re::Directory kept = Listing({{"f", "a"}, {"g", "c"}});
  for (const char* bytes : {"a", "c"}) remote->blobs.erase(BlobId::Of(bytes));
  Staged(Action(kept));
  EXPECT_EQ(Count(Slot() / "cache"), 2);

  EXPECT_EQ(Read(In(Staged(Action(Listing({{"a", Large('a')}, {"b", Large('b')}}))), "b")),
            Large('b'));
  Start();
  EXPECT_EQ(Count(Slot() / "cache"), 0);
}

TEST_F(StagingTest, TasksThatWantOneBlobShareItsDownload) {
  options.fetch_width = 8;
  Start();
  std::promise<void> go;
  remote->before_read = [gate = go.get_future().share()](const std::stop_token&) {
    gate.wait();
    return Result<>();
  };
  const re::Directory root = Listing({{"a", Large('a')}});
  std::vector<client::TaskPtr> tasks;
  std::vector<std::future<Failure>> fetches;
  while (tasks.size() < 8) fetches.push_back(Fetch(tasks.emplace_back(Action(root))));
  while (!fs::exists(Slot() / "tasks") || Count(Slot() / "tasks") < 8) std::this_thread::yield();
  go.set_value();
  for (auto& fetch : fetches) EXPECT_FALSE(fetch.get());
  EXPECT_EQ(remote->calls["Read"], 1);
}

TEST_F(StagingTest, OneContentUnderMoreNamesThanAFileCanHaveLinks) {
  re::Directory root;
  re::Directory folder;
  const re::FileNode file = Listing({{"f", Large('a')}}).files(0);
  for (int i = 1000; i < 2000; ++i) (*folder.add_files() = file).set_name(std::to_string(i));
  for (int i = 10; i < 80; ++i) AddFolder(root, std::to_string(i), folder);
  const auto task = Staged(Action(root));
  int whole = 0;
  for (const auto& entry : fs::recursive_directory_iterator(In(task)))
    whole += entry.is_regular_file() && entry.file_size() == kMiB + 1 ? 1 : 0;
  EXPECT_EQ(whole, 70'000);
  for (const char* path : {"10/1000", "79/1999"}) EXPECT_TRUE(Read(In(task, path)) == Large('a'));
}

TEST_F(StagingTest, AnotherAccountSharesTheCachesFilesAndOwnsOnlyWhatItMayChange) {
  if (::geteuid() != 0) GTEST_SKIP() << "it needs root";
  fs::permissions(scratch.path(), fs::perms::others_exec, fs::perm_options::add);
  options.identity = process::Identity{.user = 65534, .group = 65534};
  Start();
  const re::Directory root = Listing({{"a", "same"}, {"a.sh", "same"}, {"b", Large('b')}});
  const auto first = Staged(Action(root));
  const auto second = Staged(Action(root));
  const auto upload = Staged(Upload(root));
  EXPECT_EQ(Status(In(first)).st_uid, 65534);
  for (const std::string name : {"a", "a.sh", "b"}) {
    const struct stat shared = Status(In(first, name));
    EXPECT_EQ(shared.st_ino, Status(In(second, name)).st_ino);
    EXPECT_EQ(shared.st_uid, 0);
    EXPECT_EQ(shared.st_mode & 07777, name == "a.sh" ? 0555 : 0444);
    EXPECT_EQ(Status(In(upload, name)).st_uid, 65534);
    EXPECT_TRUE(Read(In(upload, name)) == Read(In(first, name)));
  }
  for (const auto& entry : fs::directory_iterator(Slot() / "cache")) fs::remove(entry);
  EXPECT_TRUE(Read(In(Staged(Action(root)), "b")) == Large('b'));
}

TEST_F(StagingTest, AWorkDirectoryThatVanishesIsMadeAgain) {
  const re::Directory root = Listing({{"a", Large('a')}});
  const auto first = Staged(Action(root));
  fs::remove_all(Slot().parent_path());
  EXPECT_TRUE(Read(In(Staged(Action(root)), "a")) == Large('a'));
}

TEST_F(StagingTest, AWorkDirectoryThatCannotBeMadeIsTheWorkersFault) {
  std::ofstream(scratch / "file") << "";
  options.base = scratch / "file/work";
  Start();
  EXPECT_THAT(Refusal(Action({}), v1::REASON_WORKER_LOST),
              testing::ContainsRegex("worker w1 could not fetch.*file/work.*--work-dir"));
}

TEST_F(StagingTest, WorkersTakeTheLowestFreeNumberAndWhatTheDeadLeft) {
  std::optional<WorkDirectory> first = *WorkDirectory::Open(scratch.path());
  const fs::path second = WorkDirectory::Open(scratch.path())->path;
  EXPECT_EQ(first->path, Slot());
  EXPECT_EQ(second.filename(), "1");
  for (const fs::path& slot : {first->path, second})
    fs::create_directories(slot / "tasks/old/deep");
  first.reset();
  EXPECT_TRUE(In(Staged(Action({}))).native().starts_with(Slot().native()));
  Start();
  EXPECT_EQ(Count(Slot() / "tasks"), 0);
  EXPECT_FALSE(fs::exists(second / "tasks"));
}

TEST_F(StagingTest, ANameThatAnotherCouldHaveMadeIsPassedOver) {
  const std::string usual = Slot().parent_path();
  fs::create_directory(scratch / "lure");
  fs::create_directory_symlink("lure", usual);
  fs::create_directory(usual + "-1");
  fs::permissions(usual + "-1", fs::perms::all);
  EXPECT_EQ(WorkDirectory::Open(scratch.path())->path, usual + "-2/0");
  EXPECT_EQ(Count(scratch / "lure") + Count(usual + "-1"), 0);
}

TEST_F(StagingTest, RemovingCopesWithModesAndDepthAndFollowsNoLink) {
  fs::create_directories(scratch / "outside/kept");
  fs::create_directories(scratch / "top/task");
  fs::create_directory_symlink(scratch / "outside", scratch / "top/task/link");
  Fd folder = OpenFolder(AT_FDCWD, scratch / "top/task");
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(::mkdirat(folder.get(), "deeper", 0700), 0);
    const Fd parent = std::exchange(folder, OpenFolder(folder.get(), "deeper"));
    ASSERT_EQ(::fchmod(parent.get(), depth % 2 == 0 ? 0 : 0500), 0);
  }
  EXPECT_TRUE(RemoveTree(OpenFolder(AT_FDCWD, scratch / "top"), "task", nullptr));
  EXPECT_EQ(Count(scratch / "top"), 0);
  EXPECT_TRUE(fs::exists(scratch / "outside/kept"));
}

}  // namespace
}  // namespace muster::staging
