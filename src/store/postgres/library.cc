#include "store/postgres/library.h"

#include <dlfcn.h>

namespace muster::store::postgres {
namespace {

Result<Library> Load() {
  const auto lacking = [] {
    return Fail(Code::kConflict,
                "a PostgreSQL store needs libpq 14 or later, which is Debian's package libpq5: {}",
                ::dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
  };
  void* const handle = ::dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return lacking();
  Library library;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(handle, name));
    return function != nullptr;
  };
#define MUSTER_FIND(name) &&find(library.name, #name)
  if (handle != nullptr MUSTER_LIBPQ_FUNCTIONS(MUSTER_FIND)) return library;
#undef MUSTER_FIND
  return lacking();
}

}  // namespace

const Result<Library>& LoadLibrary() {
  static const Result<Library> library = Load();
  return library;
}

}  // namespace muster::store::postgres
