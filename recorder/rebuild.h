// Gives back every message that a trace recorded, byte for byte.
#pragma once

#include "recorder/reader.h"

#define STREAM_EXECUTE "StreamExecute"

typedef struct TraceMessage {
  const char *method;  // STREAM_EXECUTE, or a unary method's name.
  int64_t stream;      // Counted in the order of opening. NO_VALUE for a unary call.
  bool is_response;
  int64_t time_ns;
  Bytes wire;
} TraceMessage;

// Borrows the message until it returns.
typedef Status *MessageVisitor(void *context, const TraceMessage *message);

// Visits the messages in the order in which they were recorded, until a visit fails. A unary call
// that failed has no response.
MUST_USE Status *trace_rebuild(Trace *trace, MessageVisitor *visit, void *context);
