#include "providers/kubernetes/credentials.h"

#include <cstdlib>
#include <sstream>

#include "base/file.h"
#include "providers/kubernetes/kubeconfig.h"

namespace muster::providers::kubernetes {
namespace {

namespace fs = std::filesystem;

std::string FromEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Result<Credentials> InCluster(const Surroundings& around) {
  const std::string& host = around.service_host;
  Credentials found;
  found.peer.url = fmt::format("https://{}:{}", host.contains(':') ? "[" + host + "]" : host,
                               around.service_port);
  MUSTER_ASSIGN(found.peer.ca, ReadFile(around.service_account / "ca.crt"));
  MUSTER_ASSIGN(found.token, ReadToken(around.service_account / "token"));
  found.namespace_name = ReadToken(around.service_account / "namespace").value_or("default");
  return found;
}

bool Exists(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored);
}

}  // namespace

Surroundings Surroundings::OfThisProcess() {
  const std::string listed = FromEnvironment("KUBECONFIG");
  return {.service_host = FromEnvironment("KUBERNETES_SERVICE_HOST"),
          .service_port = FromEnvironment("KUBERNETES_SERVICE_PORT"),
          .service_account = "/var/run/secrets/kubernetes.io/serviceaccount",
          .kubeconfigs = listed.empty() ? FromEnvironment("HOME") + "/.kube/config" : listed};
}

Result<Credentials> FindCredentials(const CredentialsChoice& choice, const Surroundings& around) {
  if (!choice.kubeconfig.empty()) return ReadKubeconfigs({choice.kubeconfig}, choice.context);
  if (choice.context.empty() && !around.service_host.empty() &&
      Exists(around.service_account / "token")) {
    return InCluster(around);
  }
  std::vector<fs::path> files;
  std::istringstream listed(around.kubeconfigs);
  for (std::string file; std::getline(listed, file, ':');) {
    if (Exists(file)) files.emplace_back(file);
  }
  if (files.empty()) {
    return Fail(Code::kNotFound,
                "the server has no service account, and no kubeconfig at {}: name one with "
                "`kubeconfig` in the fleet file",
                around.kubeconfigs);
  }
  return ReadKubeconfigs(files, choice.context);
}

Result<std::string> ReadToken(const fs::path& file) {
  MUSTER_ASSIGN(const std::string contents, ReadFile(file));
  std::string token;
  if (std::istringstream(contents) >> token) return token;
  return Fail(Code::kInvalid, "{} is empty", file.string());
}

}  // namespace muster::providers::kubernetes
