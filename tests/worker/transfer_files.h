#pragma once

#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "blobs/tree.h"
#include "support/scratch.h"
#include "worker/transfer/remote.h"
#include "worker/transfer/unpack.h"
#include "worker/transfer_fake.h"

namespace muster::transfer {

namespace fs = std::filesystem;

// An empty directory and an empty store.
class FilesTest : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& bytes) const {
    fs::create_directories((scratch / path).parent_path());
    std::ofstream(scratch / path) << bytes;
  }

  Result<Entries> List(const re::ActionResult& result) {
    const auto is_asked_for = [](const std::string& path) { return path != "unasked"; };
    const auto read = [&](const BlobId& id) { return Download(remote, id, {}); };
    return ListOutputs(read, remote.Put(result.SerializeAsString()), is_asked_for, {});
  }

  Scratch scratch;
  Fd directory = *OpenFile(scratch.path(), O_PATH | O_DIRECTORY);
  Root root{.fd = directory.get()};
  FakeRemote remote;
};

}  // namespace muster::transfer
