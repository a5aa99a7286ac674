// The entry points for the plugin in ports[PORT]. A slot is not told which table it was called
// through, so each plugin needs functions of its own. PORT_NAME(name) makes their names.

#define TAP_SLOT(name, function)                                  \
  static PJRT_Error *PORT_NAME(name)(PJRT_##name##_Args * args) { \
    return function(&ports[PORT].tap, args);                      \
  }
#include "recorder/tap/slots.def"
#undef TAP_SLOT

static void PORT_NAME(patch)(PJRT_Api *table) {
#define TAP_SLOT(name, function) \
  if (PJRT_HAS(table, PJRT_##name) && table->PJRT_##name) table->PJRT_##name = PORT_NAME(name);
#include "recorder/tap/slots.def"
#undef TAP_SLOT
}

static const PJRT_Api *PORT_NAME(get_api)(void) {
  return get_table(&ports[PORT], PORT_NAME(patch));
}

#undef PORT
#undef PORT_NAME
