// Starts and ends recordings, and fakes the slots that our plugin lacks.
#include "tests/recorder/tap/tapped.h"

#include <stdio.h>
#include <stdlib.h>

#include "driver/pjrt/call.h"
#include "recorder/process.h"
#include "recorder/reader.h"
#include "recorder/tap/ports.h"

void tapped_start(GetApi *plugin) {
  setenv(URI_VARIABLE, "sim://v5e-4?hbm=64M", true);
  setenv(TAP_VARIABLE, TRACE, true);
  host.api = tpurr_tap(plugin)();
  CALL(Plugin_Initialize);
  host.client = CALL(Client_Create).client;
  host.devices = CALL(Client_Devices, .client = host.client).devices;
}

void tapped_stop(void) {
  host_stop();
  ports_finish();
}

void assert_verifies(const char *trace) {
  char command[256];
  snprintf(command, sizeof command,
           "(\"$TPURR\" check %s && \"$TPURR\" replay %s --verify --on sim://v5e-4) >log 2>&1",
           trace, trace);
  cr_assert_eq(system(command), 0, "%s", (const char *)file_read("log").data);
}

const RequestEntry *recorded_request(const char *kind, int n) {
  char query[128];
  snprintf(query, sizeof query, "SELECT seq FROM entries WHERE kind = '%s' LIMIT 1 OFFSET %d", kind,
           n);
  Trace *trace;
  EntryRow row;
  RequestEntry *request;
  ASSERT_OK(trace_open(TRACE, &trace));
  ASSERT_OK(trace_row(trace, TABLE_ENTRIES, strtoll(sql(TRACE, query), NULL, 10), &row));
  ASSERT_OK(row_request(&row, trace, test_arena(), &request));
  trace_close(trace);
  return request;
}

// Made behind the tap's back.
static PJRT_Buffer *filled_buffer(void) {
  PJRT_Client_BufferFromHostBuffer_Args args = {.client = host.client,
                                                .data = one_to_six,
                                                .type = PJRT_Buffer_Type_F32,
                                                .dims = matrix_dims,
                                                .num_dims = 2,
                                                .device = host.devices[0]};
  ASSERT_OK(PJRT_CALL(GetPjrtApi(), Client_BufferFromHostBuffer, &args));
  pjrt_discard_event(GetPjrtApi(), args.done_with_host_buffer);
  return args.buffer;
}

static void delete_buffer(PJRT_Buffer *buffer) {
  ASSERT_OK(PJRT_CALL(GetPjrtApi(), Buffer_Delete, &(PJRT_Buffer_Delete_Args){.buffer = buffer}));
}

static char token;

// Defines a slot that runs `statements` with its `args`.
#define FAKE(name, statements)                                      \
  static PJRT_Error *fake_##name(UNUSED PJRT_##name##_Args *args) { \
    statements;                                                     \
    return NULL;                                                    \
  }

FAKE(Client_CreateBuffersForAsyncHostToDevice, args->transfer_manager = (void *)&token)
FAKE(AsyncHostToDeviceTransferManager_RetrieveBuffer, args->buffer_out = filled_buffer())
FAKE(AsyncHostToDeviceTransferManager_TransferData, )
FAKE(AsyncHostToDeviceTransferManager_TransferLiteral, )
FAKE(AsyncHostToDeviceTransferManager_SetBufferError, )
FAKE(AsyncHostToDeviceTransferManager_Destroy, )
FAKE(Client_CreateErrorBuffer, args->buffer = filled_buffer())
FAKE(Client_CreateAliasBuffer, args->alias_buffer = filled_buffer();
     args->fulfill_alias_buffer_cb = (void *)&token)
FAKE(Client_FulfillAliasBuffer, )
FAKE(Buffer_Bitcast, args->out_buffer = filled_buffer(); delete_buffer(args->buffer))
FAKE(Buffer_DonateWithControlDependency, args->out_buffer = filled_buffer();
     delete_buffer(args->buffer))

const PJRT_Api *rich_plugin(void) {
  static PJRT_Api api;
  api = *GetPjrtApi();
#define USE_FAKE(name) api.PJRT_##name = fake_##name
  USE_FAKE(Client_CreateBuffersForAsyncHostToDevice);
  USE_FAKE(AsyncHostToDeviceTransferManager_RetrieveBuffer);
  USE_FAKE(AsyncHostToDeviceTransferManager_TransferData);
  USE_FAKE(AsyncHostToDeviceTransferManager_TransferLiteral);
  USE_FAKE(AsyncHostToDeviceTransferManager_SetBufferError);
  USE_FAKE(AsyncHostToDeviceTransferManager_Destroy);
  USE_FAKE(Client_CreateErrorBuffer);
  USE_FAKE(Client_CreateAliasBuffer);
  USE_FAKE(Client_FulfillAliasBuffer);
  USE_FAKE(Buffer_Bitcast);
  USE_FAKE(Buffer_DonateWithControlDependency);
  return &api;
}
