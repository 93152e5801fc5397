#include <sys/stat.h>

#include <fstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "http/url.h"
#include "providers/kubernetes/credentials.h"
#include "providers/kubernetes/login.h"
#include "support/scratch.h"

namespace muster::providers::kubernetes {
namespace {

using testing::HasSubstr;

constexpr std::string_view kHead = R"(current-context: one
contexts:
- {name: one, context: {cluster: near, user: me, namespace: ci}}
- {name: two, context: {cluster: far, user: me}}
clusters:
- name: near
  cluster:
    server: https://near.invalid:6443
    certificate-authority-data: Q0E=
- name: far
  cluster: {server: "https://far.invalid", insecure-skip-tls-verify: true, tls-server-name: k}
)";

std::string ConfigWith(std::string_view user) {
  return fmt::format("{}users:\n- name: me\n  user: {}\n", kHead, user);
}

class KubernetesCredentials : public testing::Test {
 protected:
  std::string Write(const std::string& name, std::string_view text) {
    std::filesystem::create_directories((scratch_ / name).parent_path());
    std::ofstream(scratch_ / name) << text;
    return scratch_ / name;
  }
  Result<Credentials> Read(std::string_view text, const std::string& context = "") {
    return FindCredentials({Write("kube/config", text), context}, {});
  }
  std::string Refusal(std::string_view text, const std::string& context = "") {
    const Result<Credentials> found = Read(text, context);
    return found ? "" : found.error().message;
  }
  Surroundings InPod() {
    Write("account/token", "first\n");
    Write("account/ca.crt", "CA");
    Write("account/namespace", "home");
    return {"::1", "443", scratch_ / "account", Write("default", ConfigWith("{token: other}"))};
  }
  Login LoginByPlugin(std::string_view script) {
    ::chmod(Write("kube/plugin", fmt::format("#!/bin/sh\n{}\n", script)).c_str(), 0700);
    const std::string user = fmt::format(
        "{{exec: {{apiVersion: v9, command: ./plugin, args: [a], env: [{{name: RUNS, value: "
        "{}}}]}}}}",
        (scratch_ / "runs").string());
    return {{Write("kube/config", ConfigWith(user))}, {}};
  }

  Scratch scratch_;
};

TEST_F(KubernetesCredentials, ComeFromTheCurrentOrTheChosenContext) {
  const Credentials current = Read(ConfigWith("{token: t}")).value();
  EXPECT_EQ(current.peer, (Peer{.url = "https://near.invalid:6443", .ca = "CA"}));
  EXPECT_EQ(current.token, "t");
  EXPECT_EQ(current.namespace_name, "ci");

  const Credentials chosen = Read(ConfigWith("{token: t}"), "two").value();
  EXPECT_EQ(
      chosen.peer,
      (Peer{.url = "https://far.invalid", .certified_name = "k", .skips_verification = true}));
  EXPECT_EQ(chosen.namespace_name, "default");
}

TEST_F(KubernetesCredentials, PathsAreRelativeToTheKubeconfig) {
  Write("kube/keys/me.crt", "CERT");
  Write("kube/token", "t\r\n");
  const Credentials found =
      Read(ConfigWith("{client-certificate: keys/me.crt, client-key-data: S0VZ, tokenFile: token}"))
          .value();
  EXPECT_EQ(found.peer.client_certificate, "CERT");
  EXPECT_EQ(found.peer.client_key, "KEY");
  EXPECT_EQ(found.token, "t");
}

TEST_F(KubernetesCredentials, MayBeWrittenOnWindowsOrAsJson) {
  std::string windows = "\xEF\xBB\xBF";
  for (const char each : ConfigWith("\n    token: |\n      t")) {
    windows += each == '\n' ? "\r\n" : std::string(1, each);
  }
  EXPECT_EQ(Read(windows).value().token, "t");
  EXPECT_EQ(Read(windows).value().peer.url, "https://near.invalid:6443");

  constexpr std::string_view kAsJson = R"({"current-context":"c",
    "contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],
    "clusters":[{"name":"c","cluster":{"server":"https://a.invalid"}}],
    "users":[{"name":"u","user":{"token":"t","exec":null}}]})";
  EXPECT_EQ(Read(kAsJson).value().token, "t");
  EXPECT_FALSE(Read(kAsJson).value().plugin);
}

TEST_F(KubernetesCredentials, RefusalsNameTheCause) {
  EXPECT_THAT(Refusal(""), HasSubstr("has no current context"));
  EXPECT_THAT(Refusal("- a list"), HasSubstr("has no current context"));
  EXPECT_THAT(Refusal("a: b\nc: d: e\n"), HasSubstr("config:2: "));
  EXPECT_THAT(Refusal(kHead), HasSubstr("has no user named \"me\""));
  EXPECT_THAT(Refusal(ConfigWith("{}"), "three"), HasSubstr("has no context named \"three\""));
  EXPECT_THAT(Refusal(ConfigWith("{tokenFile: absent}")), HasSubstr("kube/absent"));
  EXPECT_THAT(Refusal(ConfigWith("{client-key-data: '%%%%'}")), HasSubstr("is not base64"));
  EXPECT_THAT(Refusal(ConfigWith("{auth-provider: {name: oidc}}")), HasSubstr("`auth-provider`"));
  EXPECT_THAT(Refusal(ConfigWith("{token: t, as: lesser}")), HasSubstr("`as`"));
  EXPECT_THAT(FindCredentials({}, {.kubeconfigs = scratch_ / "absent"}).error().message,
              HasSubstr("name one with `kubeconfig`"));
}

TEST_F(KubernetesCredentials, TheServiceAccountComesAfterAChoiceAndBeforeTheDefault) {
  const Surroundings around = InPod();
  const Credentials own = FindCredentials({}, around).value();
  EXPECT_EQ(own.peer, (Peer{.url = "https://[::1]:443", .ca = "CA"}));
  EXPECT_EQ(own.token, "first");
  EXPECT_EQ(own.namespace_name, "home");
  EXPECT_EQ(FindCredentials({.context = "two"}, around).value().token, "other");
}

TEST_F(KubernetesCredentials, TheFirstOfSeveralFilesToDefineANameWins) {
  const std::string first = Write("a", "users: [{name: me, user: {token: first}}]");
  const std::string second = Write("b", ConfigWith("{token: second}"));
  const std::string listed = fmt::format("{0}.absent:{0}::{1}", first, second);
  EXPECT_EQ(FindCredentials({}, {.kubeconfigs = listed}).value().token, "first");
}

TEST_F(KubernetesCredentials, ARotatedTokenIsReadAgain) {
  Login login({}, InPod());
  EXPECT_EQ(login.Current({}).value().token, "first");
  Write("account/token", "second");
  login.Forget();
  EXPECT_EQ(login.Current({}).value().token, "second");
}

TEST_F(KubernetesCredentials, ALoginKeepsItsContextWhenTheCurrentOneChanges) {
  std::string config = ConfigWith("{token: t}");
  Login login({Write("config", config)}, {});
  EXPECT_EQ(login.Current({}).value().context, "one");
  Write("config", config.replace(config.find("one"), 3, "two"));
  login.Forget();
  EXPECT_EQ(login.Current({}).value().context, "one");
}

TEST_F(KubernetesCredentials, APluginRunsAgainOnlyWhenItsTokenExpires) {
  Login login = LoginByPlugin(R"(
    case $KUBERNETES_EXEC_INFO in *'"apiVersion":"v9"'*) ;; *) exit 1;; esac
    printf $1 >>$RUNS
    if [ $(cat $RUNS) = a ]; then year=2001; else year=2201; fi
    printf '{"status": {"token": "%s", "expirationTimestamp": "%s"}}' \
      $(cat $RUNS) $year-01-01T00:00:00.5Z)");
  EXPECT_EQ(login.Current({}).value().token, "a");
  EXPECT_EQ(login.Current({}).value().token, "aa");
  EXPECT_EQ(login.Current({}).value().token, "aa");
}

TEST_F(KubernetesCredentials, APluginThatFailsOrHangsIsNamed) {
  EXPECT_THAT(LoginByPlugin("exit 3").Current({}).error().message, HasSubstr("plugin failed"));
  EXPECT_THAT(LoginByPlugin("echo hello").Current({}).error().message, HasSubstr("printed no"));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT(LoginByPlugin("sleep 1000").Current(stop.get_token()).error().message,
              HasSubstr("did not finish"));
}

TEST(Url, IsHttpOrHttpsWithAnOptionalPortAndPath) {
  const auto parts = [](std::string_view text) -> std::string {
    const std::optional<http::Url> url = http::ParseUrl(text);
    return url ? fmt::format("{} {} {}", url->host, url->port, url->path) : "refused";
  };
  EXPECT_EQ(parts("https://a.invalid"), "a.invalid 443 ");
  EXPECT_EQ(parts("https://a.invalid:6443/k8s/c-1/"), "a.invalid 6443 /k8s/c-1");
  EXPECT_EQ(parts("http://a.invalid"), "a.invalid 80 ");
  EXPECT_EQ(parts("https://[::1]:1"), "::1 1 ");
  EXPECT_EQ(parts("https://[::1]"), "::1 443 ");
  for (const char* bad : {"", "ftp://a", "https://me@a", "https://", "https://a:", "https://a:b"}) {
    EXPECT_EQ(parts(bad), "refused") << bad;
  }
  EXPECT_EQ(http::Escape("a/b=c-1 \xFF"), "a%2Fb%3Dc-1%20%FF");
}

}  // namespace
}  // namespace muster::providers::kubernetes
