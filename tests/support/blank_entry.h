// Makes an entry of any kind, for tests, benchmarks and fuzzers to fill in.
#pragma once

#include "driver/entry.h"

// Its request has default values, and it has no id. Runs below the guard of `arena`.
static inline RequestEntry *blank_entry(Arena *arena, EntryKind kind) {
  RequestEntry *entry = message_new(arena, &stream_request__entry__descriptor);
  const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
      entry->base.descriptor, entry_table[kind].name);
  entry->request_case = field->id;
  entry->alloc = message_new(arena, field->descriptor);  // The requests share a union.
  return entry;
}
