/* What the writer and the reader of FILE.json, the sidecar of FILE, have in common. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIDECAR_SUFFIX ".json"

/* It changes only when an older reader would misread the file. New members do not change it. */
#define SIDECAR_VERSION 1

/*
 * The stretches of doubt that one file lists. They are written later into room that was left in
 * one page, so that a kill cannot tear them. With more, the last runs on over the sound frames too.
 */
#define DOUBT_SPANS 8

/* From the first to the last, both included. */
struct frame_span {
    uint64_t first;
    uint64_t last;
};

/* The frames of a file that are in doubt, by their places in its list. */
struct doubt_list {
    struct frame_span spans[DOUBT_SPANS];
    size_t count;
};

/* What is read of a frame beside its samples. */
struct frame_entry {
    uint64_t sequence;
    uint64_t timestamp_ns;
    uint64_t tag;
    uint64_t lines;
    uint64_t missed;     /* frames lost just before this one */
    uint64_t generation; /* UINT64_MAX where its settings are the ones described */
};
