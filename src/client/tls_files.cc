#include <memory>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/file.h"
#include "client/tls.h"

namespace muster::client {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

// Without it, OpenSSL would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

Bio Reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// OpenSSL queues errors for each thread, where gRPC would take them for its own.
unsigned long TakeError() {
  const unsigned long error = ERR_peek_last_error();
  ERR_clear_error();
  return error;
}

Result<std::string> ReadPem(const std::string& file) {
  Result<std::string> text = ReadFile(file);
  if (!text) return Fail(Code::kInvalid, "{}; TLS needs that file", text.error().message);
  if (!text->contains('\0')) return text;
  return Fail(Code::kInvalid, "{} is binary or UTF-16; TLS needs it in PEM form, as plain text",
              file);
}

Result<std::vector<Certificate>> ParseCertificates(const std::string& pem,
                                                   const std::string& file) {
  const Bio input = Reading(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509_AUX(input.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(TakeError()) != PEM_R_NO_START_LINE) {
    return Fail(Code::kInvalid, "certificate {} in {} is damaged or cut short; copy the file again",
                certificates.size() + 1, file);
  }
  if (certificates.empty()) {
    return Fail(Code::kInvalid,
                "{} holds no certificate in PEM form: no line is -----BEGIN CERTIFICATE-----",
                file);
  }
  return certificates;
}

}  // namespace

Result<std::string> LoadCertificates(const std::string& file) {
  MUSTER_ASSIGN(std::string pem, ReadPem(file));
  MUSTER_TRY(ParseCertificates(pem, file));
  return pem;
}

Result<KeyPair> LoadKeyPair(const std::string& certificate_file, const std::string& key_file) {
  KeyPair pair;
  MUSTER_ASSIGN(pair.certificates, ReadPem(certificate_file));
  MUSTER_ASSIGN(const auto chain, ParseCertificates(pair.certificates, certificate_file));
  MUSTER_ASSIGN(pair.key, ReadPem(key_file));
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(Reading(pair.key).get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  const bool matches = key && X509_check_private_key(chain.front().get(), key.get()) == 1;
  ERR_clear_error();
  if (!key) {
    return Fail(Code::kInvalid, "{} holds no private key in PEM form and with no passphrase",
                key_file);
  }
  if (!matches) {
    return Fail(Code::kInvalid,
                "{} is not the key of the first certificate in {}; name the two that were made "
                "together",
                key_file, certificate_file);
  }
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> trial(SSL_CTX_new(TLS_method()),
                                                                SSL_CTX_free);
  if (SSL_CTX_use_certificate(trial.get(), chain.front().get()) == 1) return pair;
  const char* reason = ERR_reason_error_string(TakeError());
  return Fail(Code::kInvalid, "TLS cannot use the certificate in {} ({}); make a new one",
              certificate_file, reason == nullptr ? "no reason given" : reason);
}

}  // namespace muster::client
