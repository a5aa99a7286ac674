// gRPC tells a server about calls but not connections, so this asks its channelz tables.
#include "driver/grpc/connections.h"

#include <grpc/grpc.h>
#include <grpc/support/alloc.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static json_t *take_json(char *text) {
  json_t *json = text ? json_loads(text, 0, NULL) : NULL;
  gpr_free(text);
  return json;
}

static bool list_server(const json_t *server, Map *peers) {
  const char *id = json_string_value(json_object_get(json_object_get(server, "ref"), "serverId"));
  if (!id) return false;
  json_t *page = take_json(grpc_channelz_get_server_sockets(strtol(id, NULL, 10), 0, INT32_MAX));
  bool complete = json_is_true(json_object_get(page, "end"));
  const json_t *sockets = json_object_get(page, "socketRef");
  for (size_t i = 0; complete && i < json_array_size(sockets); i++) {
    // A name is the transport and then the peer: "chttp2 ipv4:127.0.0.1:40000".
    const char *name = json_string_value(json_object_get(json_array_get(sockets, i), "name"));
    const char *space = name ? strchr(name, ' ') : NULL;
    complete = space && map_put(peers, space + 1, strlen(space + 1), peers);
  }
  json_decref(page);
  return complete;
}

bool connections_list(Map *peers) {
  json_t *page = take_json(grpc_channelz_get_servers(0));
  bool complete = json_is_true(json_object_get(page, "end"));
  const json_t *servers = json_object_get(page, "server");
  for (size_t i = 0; complete && i < json_array_size(servers); i++) {
    complete = list_server(json_array_get(servers, i), peers);
  }
  json_decref(page);
  return complete;
}
