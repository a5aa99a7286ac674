// The encoder agrees with protobuf-c, whatever fields the schema has.
#include "recorder/encoder.h"

#include "driver/entry.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"

static Random generator = {1};

static uint64_t below(uint64_t limit) {
  return random_bits(&generator) % limit;
}

static void *random_message(const ProtobufCMessageDescriptor *descriptor);

// Numbers are of every length, negative, and often 0.
static size_t set_value(const ProtobufCFieldDescriptor *field, void *value) {
  int64_t number = below(3) ? (int64_t)random_bits(&generator) >> below(64) : 0;
  switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE: *(void **)value = random_message(field->descriptor); return 8;
    case PROTOBUF_C_TYPE_STRING: *(const char **)value = "text"; return 8;
    case PROTOBUF_C_TYPE_INT64: *(int64_t *)value = number; return 8;
    case PROTOBUF_C_TYPE_INT32: *(int32_t *)value = (int32_t)number; return 4;
    default: cr_assert_fail("teach this test the type of %s", field->name);
  }
  return 0;
}

// Leaves a oneof unset.
static void *random_message(const ProtobufCMessageDescriptor *descriptor) {
  char *message = message_new(test_arena(), descriptor);
  for (unsigned i = 0; i < descriptor->n_fields; i++) {
    const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
    void *value = message + field->offset;
    void *quantifier = message + field->quantifier_offset;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) continue;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      size_t count = *(size_t *)quantifier = below(2) ? below(3) : below(40);
      char *next = *(void **)value = ARENA_ARRAY(test_arena(), int64_t, count);
      for (size_t j = 0; j < count; j++) {
        next += set_value(field, next);
      }
    } else if (field->label == PROTOBUF_C_LABEL_REQUIRED || below(2)) {
      if (field->quantifier_offset) *(protobuf_c_boolean *)quantifier = true;
      set_value(field, value);
    }
  }
  static ProtobufCMessageUnknownField unknown = {77, PROTOBUF_C_WIRE_TYPE_VARINT, 1,
                                                 (uint8_t *)"\1"};
  ((ProtobufCMessage *)message)->unknown_fields = &unknown;
  ((ProtobufCMessage *)message)->n_unknown_fields = below(10) == 0;
  return message;
}

static void assert_agrees(const ProtobufCMessage *entry) {
  Bytes expected = NO_BYTES;
  ASSERT_OK(message_pack(test_arena(), entry, &expected));
  cr_assert_eq(encoder_size(entry), expected.size);
  uint8_t *room = ARENA_ARRAY(test_arena(), uint8_t, expected.size);
  cr_assert_eq(encoder_pack(entry, room), expected.size);
  cr_assert_arr_eq(room, expected.data, expected.size);
}

Test(encoder, gives_the_bytes_that_protobuf_c_gives) {
  for (int i = 0; i < 1000; i++) {
    RequestEntry *request = random_message(&stream_request__entry__descriptor);
    assert_agrees(&request->base);
    request->request_case = STREAM_REQUEST__ENTRY__REQUEST_LAUNCH;
    request->launch = random_message(&launch_request__descriptor);
    assert_agrees(&request->base);
    request->request_case = STREAM_REQUEST__ENTRY__REQUEST_FREE;
    request->free = random_message(&free_request__descriptor);
    assert_agrees(&request->base);
    assert_agrees(random_message(&stream_response__entry__descriptor));
  }
}
