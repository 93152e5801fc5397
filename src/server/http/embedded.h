#pragma once

#include <span>
#include <string_view>

// Files that the build puts in the program.
namespace muster::server {

struct Page {
  std::string_view path;
  std::string_view type;
  std::string_view bytes;
};

// The dashboard's.
std::span<const Page> Pages();

// A FileDescriptorSet of the API, with its comments.
std::string_view ApiDefinitions();

}  // namespace muster::server
