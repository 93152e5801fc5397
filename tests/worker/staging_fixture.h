#pragma once

#include <sys/stat.h>

#include <fstream>
#include <future>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/clock.h"
#include "support/scratch.h"
#include "worker/staging/stager.h"
#include "worker/transfer_fake.h"

namespace muster::staging {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;

// A store whose transfers can be held up or refused.
class MoodyRemote : public transfer::FakeRemote {
 public:
  using Hook = std::function<Result<>(const std::stop_token&)>;
  Hook before_read;  // Of a large blob.
  Hook before_put;   // Of a batch.

  Result<> Read(const BlobId& id, const TakePiece& take, const std::stop_token& stop) override {
    if (before_read) {
      MUSTER_TRY(before_read(stop));
    }
    return FakeRemote::Read(id, take, stop);
  }
  Result<> PutBatch(std::vector<transfer::Source> batch, const std::stop_token& stop) override {
    if (before_put) {
      MUSTER_TRY(before_put(stop));
    }
    return FakeRemote::PutBatch(std::move(batch), stop);
  }
};

// The tests play the part of tasks' processes, and of the server's heartbeats.
class StagingTest : public testing::Test {
 protected:
  using Failure = std::optional<v1::Outcome>;
  using Files = std::map<std::string, std::string>;

  static std::string Large(char fill) { return std::string(kMiB + 1, fill); }

  // As a worker that starts, or starts again.
  void Start() {
    auto fresh = std::make_unique<MoodyRemote>();
    if (stager) fresh->blobs = remote->blobs;
    stager.reset();
    remote = fresh.get();
    stager.emplace(options, std::move(fresh));
  }
  void SetUp() override { Start(); }

  re::Directory Listing(const Files& files) {
    re::Directory directory;
    for (const auto& [name, bytes] : files) {
      re::FileNode& file = *directory.add_files();
      file.set_name(name);
      file.set_is_executable(name.ends_with(".sh"));
      *file.mutable_digest() = blobs::ToWire(remote->Put(bytes));
    }
    return directory;
  }

  void AddFolder(re::Directory& parent, const std::string& name, const re::Directory& child) {
    re::DirectoryNode& node = *parent.add_directories();
    node.set_name(name);
    *node.mutable_digest() = blobs::ToWire(remote->Put(child.SerializeAsString()));
  }

  static void AddLink(re::Directory& parent, const std::string& name, const std::string& target) {
    re::SymlinkNode& link = *parent.add_symlinks();
    link.set_name(name);
    link.set_target(target);
  }

  client::TaskPtr Action(const re::Directory& root, re::Command command = {}) {
    command.add_arguments("true");
    v1::Action action;
    action.set_command(remote->Put(command.SerializeAsString()).ToString());
    action.set_input_root(remote->Put(root.SerializeAsString()).ToString());
    client::TaskKind kind;
    kind.spec.mutable_actions();
    auto task =
        std::make_shared<client::Task>(AttemptId{1}, std::make_shared<client::TaskKind>(kind));
    task->input = action.SerializeAsString();
    return task;
  }

  client::TaskPtr Making(const std::vector<std::string>& outputs) {
    re::Command command;
    for (const std::string& output : outputs) command.add_output_paths(output);
    return Staged(Action({}, command));
  }

  client::TaskPtr Upload(const re::Directory& root) {
    client::TaskKind kind;
    kind.spec.mutable_command()->set_upload(remote->Put(root.SerializeAsString()).ToString());
    return std::make_shared<client::Task>(AttemptId{1}, std::make_shared<client::TaskKind>(kind));
  }

  std::future<Failure> Fetch(const client::TaskPtr& task) {
    const auto promise = std::make_shared<std::promise<Failure>>();
    auto future = promise->get_future();
    stager->Fetch(task, [promise](Failure failure) { promise->set_value(std::move(failure)); });
    return future;
  }

  client::TaskPtr Staged(const client::TaskPtr& task) {
    if (const Failure failure = Fetch(task).get()) throw std::runtime_error(failure->message());
    return task;
  }

  // The message of a fetch that fails for that reason.
  std::string Refusal(const client::TaskPtr& task, v1::Reason reason = v1::REASON_START_FAILED) {
    const v1::Outcome outcome = Fetch(task).get().value();
    EXPECT_EQ(outcome.reason(), reason) << outcome.message();
    return outcome.message();
  }

  std::future<v1::Report> Report(const client::TaskPtr& task, int exit_code = 0) {
    v1::Report ran;
    ran.mutable_outcome()->set_exit_code(exit_code);
    if (exit_code != 0) ran.mutable_outcome()->set_reason(v1::REASON_EXIT);
    const auto promise = std::make_shared<std::promise<v1::Report>>();
    auto future = promise->get_future();
    stager->Report(task, ran,
                   [promise](v1::Report report) { promise->set_value(std::move(report)); });
    return future;
  }

  // The server answers for longer than the deadline.
  void OutlastDeadline() {
    stager->OnContact({.since = {}, .until = MonoNow() + 2 * options.stall});
  }

  static fs::path In(const client::TaskPtr& task, const std::string& path = ".") {
    return fs::path(StagedOf(*task)->directory->path()) / path;
  }
  static std::string Read(const fs::path& path) { return ReadFile(path).value(); }
  static struct stat Status(const fs::path& path) {
    struct stat status{};
    EXPECT_EQ(::lstat(path.c_str(), &status), 0) << path;
    return status;
  }
  [[nodiscard]] fs::path Slot() const {
    return scratch / fmt::format("muster-work-{}/0", ::geteuid());
  }
  static std::ptrdiff_t Count(const fs::path& folder) {
    return std::distance(fs::directory_iterator(folder), {});
  }

  Scratch scratch;
  Stager::Options options{.worker = "w1",
                          .base = scratch.path(),
                          .max_cache_bytes = 100 * kMiB,
                          .stall = 1h,
                          .patience_for_uploads = 0s};
  MoodyRemote* remote = nullptr;
  std::optional<Stager> stager;
};

}  // namespace muster::staging
