// What each kind of entry is called, refers to, creates and carries.
//
// The scheduler, the recorder and the replayer all read entries through this file, so a new kind
// of entry is described here once.
#pragma once

#include "driver/driver.h"

typedef enum EntryKind {
  ENTRY_UNKNOWN,  // No request, or one that this version does not know.
  ENTRY_ALLOC,
  ENTRY_ALLOC_TUPLE,
  ENTRY_DEALLOC,
  ENTRY_TRANSFER_TO,
  ENTRY_TRANSFER_FROM,
  ENTRY_COMPILE,
  ENTRY_LOAD,
  ENTRY_UNLOAD,
  ENTRY_EXECUTE,
  ENTRY_TRANSFER_FROM_TO,
  ENTRY_LAUNCH,
  ENTRY_FREE,
  ENTRY_HOST_EXCHANGE,
  ENTRY_MEMORY_STATS,
  ENTRY_VIEW,
  ENTRY_UNLOAD_ALL,
  ENTRY_COMPACT,
  ENTRY_KIND_COUNT,
} EntryKind;

// Each core works through its lanes independently. Service times are measured within a lane.
typedef enum Lane { LANE_NONE, LANE_COMPUTE, LANE_UPLOAD, LANE_DOWNLOAD, LANE_COPY } Lane;

// Bits, so that a reference can accept several.
typedef enum ObjectKind {
  OBJECT_BUFFER = 1,
  OBJECT_TUPLE = 2,
  OBJECT_PROGRAM = 4,
  OBJECT_LOADED_PROGRAM = 8,
} ObjectKind;

typedef struct EntryInfo {
  const char *name;  // As in the schema: "transfer_to".
  Lane lane;
  ObjectKind creates;  // 0 for nothing.
  bool only_frees;
  bool extension;  // A TPU host does not understand it.
} EntryInfo;

extern const EntryInfo entry_table[ENTRY_KIND_COUNT];

EntryKind entry_kind(const RequestEntry *entry);

// ENTRY_UNKNOWN for a name that is no kind's.
EntryKind entry_kind_from_name(const char *name);

// Whether the entry means something else, or nothing, to a driver without extensions.
bool entry_needs_extensions(const RequestEntry *entry);

enum { ID_COUNTER_BITS = 44, CLIENT_ID_LIMIT = 1 << 20, LAUNCH_MAX_OUTPUTS = 1 << 22 };

static inline int64_t id_make(uint32_t client_id, int64_t counter) {
  return (int64_t)((uint64_t)client_id << ID_COUNTER_BITS | (uint64_t)counter);
}

static inline uint32_t id_client(int64_t id) {
  return (uint32_t)((uint64_t)id >> ID_COUNTER_BITS);
}

static inline int64_t id_counter(int64_t id) {
  return id & ((INT64_C(1) << ID_COUNTER_BITS) - 1);
}

typedef struct IdRange {
  int64_t first;
  int64_t count;
} IdRange;

// The handles that the entry creates. None for a launch whose output count is out of range.
IdRange entry_created_handles(const RequestEntry *entry);

// Why an entry holds an id.
typedef enum Role {
  ROLE_WAIT,     // Of an entry that must finish first.
  ROLE_LAUNCH,   // Of the launch that a host exchange talks to.
  ROLE_PROGRAM,  // A handle: the program to load or run.
  ROLE_CHILD,    // A handle: an element of a new tuple.
  ROLE_READ,     // A handle whose contents the entry reads.
  ROLE_WRITE,    // A handle whose contents the entry replaces.
  ROLE_FREE,     // A handle that the entry ends.
} Role;

// The ids in one field of an entry. They point into the entry, so its owner can rewrite them.
typedef struct References {
  Role role;
  unsigned kinds;  // The ObjectKinds that a handle may name; 0 if the ids are not handles.
  int64_t *ids;
  size_t count;
} References;

enum { ENTRY_MAX_REFERENCES = 4 };

// Lists every id in the entry but operation_id and waited_for_id. Returns the number of fields.
size_t entry_references(const RequestEntry *entry, References fields[ENTRY_MAX_REFERENCES]);

// The core that the entry names (a launch's first), or -1 if it follows from its handles.
int entry_core(const RequestEntry *entry);

// The one field of an entry that holds tensor data or a program, or NULL if it has none.
ProtobufCBinaryData *request_payload(const RequestEntry *entry);
ProtobufCBinaryData *response_payload(const ResponseEntry *entry);

// Whether the response is a download that holds a placeholder instead of values.
bool response_is_uncomputed(const ResponseEntry *entry);
