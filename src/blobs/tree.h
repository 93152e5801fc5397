#pragma once

#include <string_view>

#include "blobs/blob_id.h"
#include "remote/content.pb.h"

namespace muster {
namespace re = build::bazel::remote::execution::v2;
}

// The rules for trees of files, which servers, workers and clients all hold each other to. Whatever
// breaks one is kInvalid.
namespace muster::blobs {

Result<BlobId> FromWire(const re::Digest& digest);
re::Digest ToWire(const BlobId& id);

// It names something below the directory that it is relative to: no part is empty, "." or "..".
Result<> CheckPath(std::string_view what, std::string_view path);
// Its names are single parts of a path, sorted and unique, and its digests are well formed.
Result<> CheckDirectory(const re::Directory& directory);
// It can be given to a program, and its working directory and outputs stay in its input root.
Result<> CheckCommand(const re::Command& command);

}  // namespace muster::blobs
