#pragma once

#include "blobs/bucket/bucket.h"
#include "blobs/s3/service.h"

namespace muster::blobs::s3 {

// One PUT if the object fits in a part, and otherwise a multipart upload. It holds one part in
// memory. The service must outlive it.
std::unique_ptr<Bucket::Upload> BeginUpload(Service& service, std::string key, std::uint64_t size);

// It is no error if there is no such upload.
Result<> AbortUpload(Service& service, const std::string& key, const std::string& id);
Result<std::uint64_t> SizeOf(Service& service, const std::string& key);

}  // namespace muster::blobs::s3
