// Writes text that comes from a trace so that it stays text, and quantities with their units.
//
// Text may be any bytes. Each that is not UTF-8 becomes '?'. So does, except in JSON, each
// character that could drive a terminal, end a line or reorder its neighbours.
#pragma once

#include <jansson.h>
#include <stdio.h>

void text_write_plain(FILE *stream, const char *text);

// How many characters text_write_plain() writes.
size_t text_length(const char *text);

// For an element or a quoted attribute, in HTML or SVG.
void text_write_html(FILE *stream, const char *text);

// For a paragraph or a table's cell in GitHub's Markdown: as prose, and as code.
void text_write_markdown(FILE *stream, const char *text);
void text_write_markdown_code(FILE *stream, const char *text);

// A JSON string, or null for NULL. NULL without memory.
json_t *json_text(const char *text);

enum { QUANTITY_TEXT_SIZE = 32 };

// "1.25 ms", "3.50 MiB" and "12.0 M". The text lives to the end of the enclosing block.
#define DURATION_TEXT(nanoseconds) format_duration(nanoseconds, (char[QUANTITY_TEXT_SIZE]){0})
#define SIZE_TEXT(bytes) format_size(bytes, (char[QUANTITY_TEXT_SIZE]){0})
const char *format_duration(double nanoseconds, char text[QUANTITY_TEXT_SIZE]);
const char *format_size(double bytes, char text[QUANTITY_TEXT_SIZE]);
const char *format_count(double count, char text[QUANTITY_TEXT_SIZE]);
