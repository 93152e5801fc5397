#pragma once

#include <string>
#include <string_view>

#include "muster/stored/edits.pb.h"

// Edits as the body of a row: sealed, and compressed unless they are few. Jobs that come together
// differ in little but their inputs, and writing a page costs more than compressing it.
namespace muster::store::sql {

std::string Pack(const stored::Edits& edits);
// Returns false if the bytes are damaged.
bool Unpack(std::string_view bytes, stored::Edits& edits);

}  // namespace muster::store::sql
