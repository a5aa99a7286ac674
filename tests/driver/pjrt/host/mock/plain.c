// A library that is no plugin.
const int plain_library = 1;
