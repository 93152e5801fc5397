#pragma once

#include "blobs/bucket/bucket.h"
#include "blobs/s3/service.h"

namespace muster::blobs::s3 {

// What is below "s3://BUCKET[/PREFIX]". It finds the settings, and makes no call yet.
Result<std::unique_ptr<Bucket>> OpenBucket(std::string_view url, Options options = {});

}  // namespace muster::blobs::s3
