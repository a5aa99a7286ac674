// Reads certificates for gRPC, which would only log what is wrong with them.
#include "driver/grpc/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"

typedef struct TlsTexts {
  char *ca;
  char *cert;
  char *key;
} TlsTexts;

static Status *read_text(const char *path, char **text) {
  FILE *file = fopen(path, "re");
  if (!file) return status_from_errno("cannot open %s", path);
  bool read = getdelim(text, &(size_t){0}, '\0', file) > 0;
  fclose(file);
  return read ? NULL : status_new(STATUS_INVALID_ARGUMENT, "%s is empty, or not a file", path);
}

static Status *expect(int result, const char *path, const char *what) {
  ERR_clear_error();
  return result == 1 ? NULL : status_new(STATUS_INVALID_ARGUMENT, "%s is not %s", path, what);
}

static Status *check_contents(SSL_CTX *context, TlsFiles files) {
  SSL_CTX_set_default_passwd_cb_userdata(context, "");  // Instead of a prompt on the terminal.
  TRY(expect(SSL_CTX_load_verify_locations(context, files.ca, NULL), files.ca,
             "a PEM certificate"));
  TRY(expect(SSL_CTX_use_PrivateKey_file(context, files.key, SSL_FILETYPE_PEM), files.key,
             "a PEM private key without a passphrase"));
  TRY(expect(SSL_CTX_use_certificate_chain_file(context, files.cert), files.cert,
             "a PEM certificate"));
  return expect(SSL_CTX_check_private_key(context), files.key, "the key of the certificate");
}

static Status *load(TlsFiles files, TlsTexts *texts) {
  if (!files.ca || !files.cert || !files.key) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "TLS needs a ca, a cert and a key; the %s is missing",
                      !files.ca ? "ca" : (!files.cert ? "cert" : "key"));
  }
  char expanded[3][PATH_MAX];
  files =
      (TlsFiles){path_expand_home(files.ca, expanded[0]), path_expand_home(files.cert, expanded[1]),
                 path_expand_home(files.key, expanded[2])};
  TRY(read_text(files.ca, &texts->ca));
  TRY(read_text(files.cert, &texts->cert));
  TRY(read_text(files.key, &texts->key));
  // Otherwise exit() would take OpenSSL apart under a handshake on one of gRPC's threads.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
  SSL_CTX *context = SSL_CTX_new(TLS_method());
  Status *status = context ? check_contents(context, files) : status_out_of_memory();
  SSL_CTX_free(context);
  return status;
}

static void free_texts(TlsTexts texts) {
  free(texts.ca);
  free(texts.cert);
  free(texts.key);
}

Status *tls_server_credentials(TlsFiles files, grpc_server_credentials **credentials) {
  if (!tls_is_wanted(files)) {
    *credentials = grpc_insecure_server_credentials_create();
    return NULL;
  }
  TlsTexts texts = {0};
  Status *status = load(files, &texts);
  if (!status) {
    *credentials = grpc_ssl_server_credentials_create_ex(
        texts.ca, &(grpc_ssl_pem_key_cert_pair){texts.key, texts.cert}, 1,
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, NULL);
  }
  free_texts(texts);
  return status;
}

Status *tls_channel_credentials(TlsFiles files, grpc_channel_credentials **credentials) {
  if (!tls_is_wanted(files)) {
    *credentials = grpc_insecure_credentials_create();
    return NULL;
  }
  TlsTexts texts = {0};
  Status *status = load(files, &texts);
  if (!status) {
    *credentials = grpc_ssl_credentials_create_ex(
        texts.ca, &(grpc_ssl_pem_key_cert_pair){texts.key, texts.cert}, NULL, NULL);
  }
  free_texts(texts);
  return status;
}
