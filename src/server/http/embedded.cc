#include "server/http/embedded.h"

#include <array>

// The assembler finds the files in the folder that CMakeLists.txt names.
#define MUSTER_EMBED(symbol, file)                                              \
  asm(".pushsection .rodata\n" #symbol "_begin: .incbin \"" file "\"\n" #symbol \
      "_end:\n"                                                                 \
      ".popsection");                                                           \
  extern "C" const char symbol##_begin;                                         \
  extern "C" const char symbol##_end

MUSTER_EMBED(muster_index, "index.html");
MUSTER_EMBED(muster_script, "app.js");
MUSTER_EMBED(muster_style, "app.css");
MUSTER_EMBED(muster_icon, "icon.svg");
MUSTER_EMBED(muster_api, "api.pb");

namespace muster::server {

std::span<const Page> Pages() {
  static const std::array kPages = {
      Page{"/", "text/html; charset=utf-8", {&muster_index_begin, &muster_index_end}},
      Page{"/app.js", "text/javascript; charset=utf-8", {&muster_script_begin, &muster_script_end}},
      Page{"/app.css", "text/css; charset=utf-8", {&muster_style_begin, &muster_style_end}},
      Page{"/icon.svg", "image/svg+xml", {&muster_icon_begin, &muster_icon_end}}};
  return kPages;
}

std::string_view ApiDefinitions() { return {&muster_api_begin, &muster_api_end}; }

}  // namespace muster::server
