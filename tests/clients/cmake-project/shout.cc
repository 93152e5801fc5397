// Serves a handler, and calls it through the server.
#include <iostream>
#include <thread>

#include "muster/handlers.h"
#include "muster/session.h"

int main() {
  const auto shout = [](const muster::HandlerCall& call) {
    return std::string(call.payload) + "!";
  };
  const auto worker = muster::MakeHandlerWorker({}, {{"shout", shout}}).value();
  const std::jthread serving([&] { (void)worker->Run(); });

  muster::Session session{muster::Client()};
  const muster::Result<std::string> answer = session.Call("shout", "hello");
  std::cout << (answer ? *answer : answer.error().message) << '\n';
  worker->Stop();
  return answer ? 0 : 1;
}
