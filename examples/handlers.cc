// Both sides of a handler task. With `muster up` running:
//
//   example-handlers serve &
//   example-handlers submit 12 97 600851475143
//
// `serve VERSION` gets only the work that `muster rollout` sends to that version of `default`.

#include "muster/handlers.h"

#include <charconv>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "muster/session.h"

namespace {

std::expected<std::string, std::string> Factorize(const muster::HandlerCall& call) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(call.payload.begin(), call.payload.end(), number);
  if (error != std::errc() || end != call.payload.end() || number < 2) {
    return std::unexpected("expected a whole number above 1");
  }
  std::string factors;
  for (std::uint64_t factor = 2; factor <= number / factor;) {
    if (call.stop.stop_requested()) return std::unexpected("stopped");
    if (number % factor == 0) {
      factors += std::to_string(factor) + " ";
      number /= factor;
    } else {
      ++factor;
    }
  }
  return factors + std::to_string(number);
}

muster::Result<> Serve(const std::string& version) {
  const auto worker = muster::MakeHandlerWorker({.version = version}, {{"factorize", Factorize}});
  if (!worker) return std::unexpected(worker.error());
  return (*worker)->Run();
}

muster::Result<> Submit(const std::vector<std::string>& numbers) {
  muster::Session session{muster::Client()};
  const auto ticket = session.Submit("factorize", numbers);
  if (!ticket) return std::unexpected(ticket.error());
  const auto results = session.Await(*ticket);
  if (!results) return std::unexpected(results.error());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto factors = muster::ValueOf(results->tasks[i]);
    std::cout << numbers[i] << ": " << (factors ? *factors : factors.error().message) << '\n';
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode != "serve" && mode != "submit") {
    std::cerr << "usage: example-handlers serve [VERSION] | submit NUMBER...\n";
    return 2;
  }
  const muster::Result<> done =
      mode == "serve" ? Serve(argc > 2 ? argv[2] : "") : Submit({argv + 2, argv + argc});
  if (!done) std::cerr << done.error().message << '\n';
  return done ? 0 : 1;
}
