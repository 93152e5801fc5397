#pragma once

#include "core/queues/tree.h"

namespace muster::core {

// The leaf that the first rule to succeed gives, or else root.default.
Result<Placement> Place(const Tree& tree, const Applicant& applicant);

// Whether the owner may add a job at that path, which need not exist.
Result<> CheckEntry(const Tree& tree, std::string_view path, const Owner& owner);

}  // namespace muster::core
