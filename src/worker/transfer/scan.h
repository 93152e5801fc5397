#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "client/glob.h"
#include "worker/transfer/pack.h"

namespace muster::transfer {

// A file, a link, or a directory with all that is in it.
struct Node {
  enum class Kind : std::uint8_t { kDirectory, kFile, kLink };

  Kind kind = Kind::kDirectory;
  bool is_executable = false;
  BlobId id;
  timespec modified{};  // Of a file.
  std::string target;
  std::map<std::string, Node> children;
};

// Reads what is under a root, and gathers the blobs of the files that it meets.
class Scanner {
 public:
  Scanner(const Root& root, const PackOptions& options, const Watch& watch)
      : root_(root), options_(options), watch_(watch) {}

  // Nothing if it is missing, special or left out.
  Result<std::optional<Node>> Scan(const std::string& path);
  // By path. None is inside another.
  Result<std::map<std::string, Node>> Match(const Globs& globs);

  void Add(Source source);
  Blobs TakeBlobs() { return std::move(blobs_); }

 private:
  // Something in an open directory.
  struct Place {
    int parent = -1;
    std::string name;
    std::string path;
    std::size_t depth = 0;
  };
  struct Listing {
    Fd directory;
    std::vector<Place> places;
  };

  Result<std::optional<Node>> Visit(const Place& place);
  Result<Node> ReadAny(const Place& place, const struct stat& status);
  Result<Node> ReadDirectory(const Place& place);
  Result<Node> ReadFile(const Place& place);
  [[nodiscard]] Result<Node> ReadLink(const Place& place) const;
  [[nodiscard]] Result<Fd> Open(const Place& place, int flags, struct stat& status) const;
  [[nodiscard]] Result<Listing> List(const Place& place) const;
  Result<> Search(const Place& place, const Globs& globs, const Globs::State& state,
                  std::map<std::string, Node>& matches);

  const Root& root_;
  const PackOptions& options_;
  const Watch& watch_;
  std::int64_t entries_ = 0;
  absl::flat_hash_set<BlobId> known_;
  Blobs blobs_;
};

}  // namespace muster::transfer
