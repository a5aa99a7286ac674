// The functions behind the plugin's table. Any thread may call them.
#pragma once

#include "driver/pjrt/plugin/plugin.h"

#define SLOT(name, function, subject, last) MUST_USE Status *function(PJRT_##name##_Args *args);
#include "driver/pjrt/plugin/slots.def"
#undef SLOT

// The two that cannot fail.
void slot_error_destroy(PJRT_Error_Destroy_Args *args);
void slot_error_message(PJRT_Error_Message_Args *args);

// The first of the chain in extensions.c.
PJRT_Extension_Base *plugin_extensions(void);

enum { VERSION_PARTS = 3 };

// From now on, hosts are told to write StableHLO no newer than `version`, which is copied. All
// clients share a driver, so only the first call counts.
void plugin_limit_stablehlo(const int64_t version[VERSION_PARTS]);

// What plugin_api() was given.
const PluginSetup *plugin_setup(void);
