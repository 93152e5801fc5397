#include "providers/kubernetes/kubeconfig.h"

#include <yaml-cpp/yaml.h>

#include <utility>

#include <absl/strings/escaping.h>

#include "base/file.h"

namespace muster::providers::kubernetes {
namespace {

namespace fs = std::filesystem;

// A part of a kubeconfig. What is missing, or is of the wrong shape, reads as empty.
class Section {
 public:
  Section(const YAML::Node& node, fs::path file) : node_(node), file_(std::move(file)) {}

  Section operator[](const std::string& key) const {
    const bool has_key = node_.IsMap() && node_[key].IsDefined();
    return {has_key ? node_[key] : YAML::Node(), file_};
  }
  [[nodiscard]] bool IsGiven() const { return node_.size() > 0 || !Text().empty(); }
  [[nodiscard]] bool IsTrue() const { return node_.as<bool>(false); }
  [[nodiscard]] std::string Text() const { return node_.IsScalar() ? node_.Scalar() : ""; }
  [[nodiscard]] fs::path Path() const { return file_.parent_path() / Text(); }
  [[nodiscard]] std::string file() const { return file_; }

  [[nodiscard]] std::vector<Section> Items() const {
    std::vector<Section> items;
    if (!node_.IsSequence()) return items;
    for (const YAML::Node& item : node_) items.emplace_back(item, file_);
    return items;
  }

 private:
  YAML::Node node_;
  fs::path file_;
};

Result<Section> Load(const fs::path& file) {
  MUSTER_ASSIGN(const std::string text, ReadFile(file));
  try {
    return Section(YAML::Load(text), file);
  } catch (const YAML::Exception& error) {
    return Fail(Code::kInvalid, "{}:{}: {}", file.string(), error.mark.line + 1, error.msg);
  }
}

// `kind` is "context", "cluster" or "user".
Result<Section> Find(const std::vector<Section>& configs, const std::string& kind,
                     const std::string& name) {
  for (const Section& config : configs) {
    for (const Section& entry : config[kind + "s"].Items()) {
      if (entry["name"].Text() == name) return entry[kind];
    }
  }
  return Fail(Code::kInvalid, "{} has no {} named \"{}\"", configs.front().file(), kind, name);
}

// What KEY-data holds, or else the file that KEY names.
Result<std::string> ReadPem(const Section& section, const std::string& key) {
  if (const Section data = section[key + "-data"]; data.IsGiven()) {
    if (std::string pem; absl::Base64Unescape(data.Text(), &pem)) return pem;
    return Fail(Code::kInvalid, "{}: {}-data is not base64", section.file(), key);
  }
  return section[key].IsGiven() ? ReadFile(section[key].Path()) : "";
}

// To pass over one of these would be to act as someone else, or by another route.
Result<> Refuse(const Section& section, const std::string& key, std::string_view cure) {
  if (!section[key].IsGiven()) return {};
  return Fail(Code::kInvalid, "{}: Muster does not support `{}`: {}", section.file(), key, cure);
}

Result<> ReadCluster(const Section& cluster, Peer& peer) {
  MUSTER_TRY(Refuse(cluster, "proxy-url", "name an address that the server reaches directly"));
  peer.url = cluster["server"].Text();
  peer.certified_name = cluster["tls-server-name"].Text();
  peer.skips_verification = cluster["insecure-skip-tls-verify"].IsTrue();
  MUSTER_ASSIGN(peer.ca, ReadPem(cluster, "certificate-authority"));
  return {};
}

Plugin ReadPlugin(const Section& exec) {
  const Section program = exec["command"];
  Plugin plugin{
      .api_version = exec["apiVersion"].Text(),
      .command = {program.Text().contains('/') ? program.Path().string() : program.Text()},
      .wants_cluster = exec["provideClusterInfo"].IsTrue()};
  for (const Section& argument : exec["args"].Items()) plugin.command.push_back(argument.Text());
  for (const Section& variable : exec["env"].Items()) {
    plugin.env[variable["name"].Text()] = variable["value"].Text();
  }
  return plugin;
}

Result<> ReadUser(const Section& user, Credentials& credentials) {
  for (const char* key : {"auth-provider", "username", "as"}) {
    MUSTER_TRY(Refuse(user, key, "give the user a token, a client certificate or `exec`"));
  }
  MUSTER_ASSIGN(credentials.peer.client_certificate, ReadPem(user, "client-certificate"));
  MUSTER_ASSIGN(credentials.peer.client_key, ReadPem(user, "client-key"));
  credentials.token = user["token"].Text();
  std::erase(credentials.token, '\n');  // A block scalar ends with one.
  if (user["tokenFile"].IsGiven()) {
    MUSTER_ASSIGN(credentials.token, ReadToken(user["tokenFile"].Path()));
  }
  if (user["exec"].IsGiven()) credentials.plugin = ReadPlugin(user["exec"]);
  return {};
}

}  // namespace

Result<Credentials> ReadKubeconfigs(const std::vector<fs::path>& files, std::string context) {
  std::vector<Section> configs;
  for (const fs::path& file : files) {
    MUSTER_ASSIGN(const Section config, Load(file));
    if (context.empty()) context = config["current-context"].Text();
    configs.push_back(config);
  }
  if (context.empty()) {
    return Fail(Code::kInvalid,
                "{} has no current context: name one with `context` in the fleet file",
                files.front().string());
  }
  MUSTER_ASSIGN(const Section chosen, Find(configs, "context", context));
  Credentials credentials{
      .namespace_name = chosen["namespace"].IsGiven() ? chosen["namespace"].Text() : "default",
      .context = context};
  MUSTER_ASSIGN(const Section cluster, Find(configs, "cluster", chosen["cluster"].Text()));
  MUSTER_TRY(ReadCluster(cluster, credentials.peer));
  MUSTER_ASSIGN(const Section user, Find(configs, "user", chosen["user"].Text()));
  MUSTER_TRY(ReadUser(user, credentials));
  return credentials;
}

}  // namespace muster::providers::kubernetes
