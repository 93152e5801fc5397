#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

// Directories by their descriptors. Nothing here follows a link.
namespace muster::staging {

// It is closed, with errno set, if that fails.
Fd OpenFolder(int parent, const std::string& name);
// Once for each descriptor, which it reads to its end.
Result<std::vector<std::string>> ListFolder(const Fd& folder);

// Whatever its modes and its depth. It stays out of anything that is mounted there, and calls
// `on_step` as it goes. What is already gone is no error.
Result<> RemoveTree(const Fd& parent, const std::string& name,
                    const std::function<void()>& on_step);

}  // namespace muster::staging
