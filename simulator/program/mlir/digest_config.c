// Hashes a custom call's backend_config, without the source locations of a Pallas kernel.
#include <jansson.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/program/mlir/digest.h"

// Newer versions of JAX keep the locations beside the body, and older ones within it. A
// configuration in any other form counts as its bytes.
void digest_add_config(Digest *digest, Bytes config) {
  static const char key[] = "custom_call_config";
  bool may_be_kernel = config.size && memmem(config.data, config.size, key, strlen(key));
  json_t *root = may_be_kernel ? json_loadb((const char *)config.data, config.size, 0, NULL) : NULL;
  json_t *fields = json_object_get(root, key);
  const char *body = json_string_value(json_object_get(fields, "body"));
  uint8_t *code = body ? malloc(strlen(body) + 1) : NULL;
  int size = code ? b64_pton(body, code, strlen(body) + 1) : -1;
  char *rest = NULL;
  if (size >= 0) {
    digest_add_module(digest, (Bytes){code, size});
    json_object_del(fields, "body");
    json_object_del(fields, "debug_locations");
    rest = json_dumps(root, JSON_COMPACT | JSON_SORT_KEYS);
  }
  if (rest) config = (Bytes){(const uint8_t *)rest, strlen(rest)};
  digest_add_bytes(digest, config.data, config.size);
  free(rest);
  free(code);
  json_decref(root);
}
