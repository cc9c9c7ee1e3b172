/* What the fuzz targets share. */
#pragma once

#include "daemon/config/access.h"

#include <stdio.h>
#include <stdlib.h>

/* libFuzzer calls these: the first once, the second for each input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Stops the fuzzer, which saves the input, where something that must hold does not. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* An input is read from the front, a field at a time. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* 0 once the input is used up. */
uint8_t bytes_take_one(struct bytes *input);

/* All before the next NUL, which is dropped; or all that is left. */
struct bytes bytes_take_field(struct bytes *input);

FILE *bytes_open(struct bytes bytes);

/* A refusal must say something, on one line. Start with an empty `error`. */
void require_message(const struct error *error);

/* A config with inputs of several shapes, two pipelines, and a stream with its own users. */
struct config *sample_config(void);

/* One of: root, a user and a group member whom sample_config() names, and a stranger. */
const struct peer *sample_peer(uint8_t choice);
bool peer_is_stranger(const struct peer *peer);

/* A new folder that is removed at exit, if it is empty by then. */
const char *private_folder(void);
