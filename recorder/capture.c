// Parses the settings of a recording, and passes them through the environment.
#include "recorder/capture.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "driver/uri.h"

const char *const payload_mode_names[] = {
    [PAYLOADS_FULL] = "full", [PAYLOADS_HASH] = "hash", [PAYLOADS_NONE] = "none", NULL};

const char *const kept_variables[KEPT_VARIABLE_COUNT] = {"XLA_FLAGS", "LIBTPU_INIT_ARGS"};

static const struct {
  const char *flag;
  const char *variable;
} settings[CAPTURE_SETTING_COUNT] = {
    [CAPTURE_PAYLOADS] = {"--payloads", "TPURR_PAYLOADS"},
    [CAPTURE_MAX_SIZE] = {"--max-size", "TPURR_MAX_SIZE"},
    [CAPTURE_QUEUE_SIZE] = {"--queue-size", "TPURR_QUEUE_SIZE"},
    [CAPTURE_WHEN_FULL] = {"--when-full", "TPURR_WHEN_FULL"},
    [CAPTURE_WINDOW] = {"--window", "TPURR_WINDOW"},
    [CAPTURE_CHECKPOINT_EVERY] = {"--checkpoint-every", "TPURR_CHECKPOINT_EVERY"},
    [CAPTURE_FLIGHT_RECORDER] = {"--flight-recorder", "TPURR_FLIGHT_RECORDER"},
    [CAPTURE_DUMP_SIGNAL] = {"--dump-signal", "TPURR_DUMP_SIGNAL"},
    [CAPTURE_SLOW_FACTOR] = {"--slow-factor", "TPURR_SLOW_FACTOR"},
    [CAPTURE_SLOW_MARGIN] = {"--slow-margin", "TPURR_SLOW_MARGIN"},
};

#define MOST_LAUNCHES (INT64_C(1) << 40)

static const char *flag(CaptureSetting setting) {
  return settings[setting].flag;
}

static Status *parse_size(const Uri *given, CaptureSetting setting, int least_kib, int64_t *size) {
  TRY(uri_size(given, flag(setting), size));
  if (*size == 0 || *size >= least_kib << 10) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "%s=%s: expected a size of at least %dK",
                    flag(setting), uri_option(given, flag(setting)), least_kib);
}

// Reads the positive number that follows the last colon before `*end`, and moves `*end` there.
static bool take_last_number(const char *text, const char **end, int64_t *number) {
  const char *colon = memrchr(text, ':', *end - text);
  if (!colon) return false;
  char *after = NULL;
  *number = strtoll(colon + 1, &after, 10);
  bool whole = after == *end;
  *end = colon;
  return whole && *number > 0 && *number <= MOST_LAUNCHES;
}

static Status *parse_window(const char *text, CaptureWindow *window) {
  if (!text) return NULL;
  const char *end = text + strlen(text);
  if (take_last_number(text, &end, &window->launches) &&
      take_last_number(text, &end, &window->first) && end - text < PROGRAM_NAME_SIZE) {
    memcpy(window->program, text, end - text);
    return NULL;
  }
  return status_new(STATUS_INVALID_ARGUMENT,
                    "%s=%s: expected PROGRAM:FIRST:COUNT, such as jit_step:10000:10; launches "
                    "count from 1",
                    flag(CAPTURE_WINDOW), text);
}

static Status *parse_ring(const Uri *given, RingOptions *ring) {
  static const char *const signal_names[] = {"USR2", "USR1", "none", NULL};
  static const int signals[] = {SIGUSR2, SIGUSR1, 0};
  TRY(parse_size(given, CAPTURE_FLIGHT_RECORDER, 16, &ring->size));
  if (!ring->size) return NULL;
  int choice = 0;
  double margin = 20;
  ring->slow_factor = 2;
  TRY(uri_choice(given, flag(CAPTURE_DUMP_SIGNAL), signal_names, &choice));
  TRY(uri_number(given, flag(CAPTURE_SLOW_FACTOR), 0, 1e6, &ring->slow_factor));
  TRY(uri_number(given, flag(CAPTURE_SLOW_MARGIN), 0, 1e9, &margin));
  ring->signal = signals[choice];
  ring->slow_margin = (int64_t)(margin * MILLISECOND);
  if (ring->slow_factor == 0 || ring->slow_factor >= 1) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT, "%s: expected at least 1, or 0 for no slow steps",
                    flag(CAPTURE_SLOW_FACTOR));
}

static Status *check_ring(const CaptureTexts *texts, const CaptureOptions *options) {
  if (!options->ring.size) {
    for (CaptureSetting setting = CAPTURE_DUMP_SIGNAL; setting <= CAPTURE_SLOW_MARGIN; setting++) {
      if (!texts->of[setting]) continue;
      return status_new(STATUS_INVALID_ARGUMENT, "%s needs %s", flag(setting),
                        flag(CAPTURE_FLIGHT_RECORDER));
    }
    return NULL;
  }
  const char *rival = options->payloads == PAYLOADS_FULL ? "--payloads full" : NULL;
  if (options->window.launches) rival = flag(CAPTURE_WINDOW);
  if (options->checkpoint_interval) rival = flag(CAPTURE_CHECKPOINT_EVERY);
  if (!rival) return NULL;
  return status_new(STATUS_INVALID_ARGUMENT,
                    "%s keeps only the newest entries, without tensors, so it does not go with %s",
                    flag(CAPTURE_FLIGHT_RECORDER), rival);
}

Status *capture_parse(const CaptureTexts *texts, CaptureOptions *options) {
  UriOption pairs[CAPTURE_SETTING_COUNT];
  Uri given = {.options = pairs};
  for (CaptureSetting setting = 0; setting < CAPTURE_SETTING_COUNT; setting++) {
    const char *text = texts->of[setting];
    if (text) pairs[given.option_count++] = (UriOption){flag(setting), text};
  }
  *options = (CaptureOptions){0};
  TRY(parse_ring(&given, &options->ring));
  int payloads = options->ring.size ? PAYLOADS_NONE : PAYLOADS_FULL;
  int drops = false;
  TRY(uri_choice(&given, flag(CAPTURE_PAYLOADS), payload_mode_names, &payloads));
  TRY(uri_choice(&given, flag(CAPTURE_WHEN_FULL), (const char *[]){"wait", "drop", NULL}, &drops));
  options->payloads = payloads;
  options->drops_payloads = drops;
  TRY(parse_size(&given, CAPTURE_MAX_SIZE, 512, &options->max_size));
  TRY(parse_size(&given, CAPTURE_QUEUE_SIZE, 1024, &options->queue_size));
  TRY(parse_window(texts->of[CAPTURE_WINDOW], &options->window));
  TRY(uri_integer(&given, flag(CAPTURE_CHECKPOINT_EVERY), 1, MOST_LAUNCHES,
                  &options->checkpoint_interval));
  return check_ring(texts, options);
}

void capture_import(CaptureTexts *texts) {
  for (CaptureSetting setting = 0; setting < CAPTURE_SETTING_COUNT; setting++) {
    const char *value = getenv(settings[setting].variable);
    if (!texts->of[setting] && value && *value) texts->of[setting] = value;
  }
}

Status *capture_export(const CaptureTexts *texts) {
  for (CaptureSetting setting = 0; setting < CAPTURE_SETTING_COUNT; setting++) {
    const char *variable = settings[setting].variable;
    if (texts->of[setting] && setenv(variable, texts->of[setting], true) != 0) {
      return status_from_errno("set %s", variable);
    }
  }
  return NULL;
}

Status *capture_from_environment(CaptureOptions *options) {
  CaptureTexts texts = {0};
  capture_import(&texts);
  return capture_parse(&texts, options);
}
