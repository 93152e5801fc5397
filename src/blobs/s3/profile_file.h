#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/result.h"

namespace muster::blobs::s3 {

// Keys are in lower case. One that is indented below "s3 =" is "s3.KEY".
using Section = std::map<std::string, std::string>;

// AWS's `credentials` or `config`, by the words between brackets. A file that is not there is
// empty. An error never quotes the file.
Result<std::map<std::string, Section>> ReadProfileFile(const std::filesystem::path& file);

}  // namespace muster::blobs::s3
