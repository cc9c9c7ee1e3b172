/* Where frames go: a .npy, raw or picture file with its sidecar, or a pipe. */
#pragma once

#include "client/files/sidecar/writer.h"
#include "client/files/write/picture.h"

struct sink_options {
    bool force;
    bool keep_frames;
    /*
     * A live sink is a recording: it has its name from the start, and is valid at any moment. Any
     * other appears only when finished, and may be a picture.
     */
    bool live;
    bool no_sync;   /* a result that need not survive a power cut */
    bool one_frame; /* the frames that come are parts of one */
    struct picture_options picture;
};

/* A stream's description, as in common/recipe/describe.h, and its frames' shape. */
struct sink_content {
    json_t *description;
    struct geometry geometry;
    uint64_t average;        /* the lines in a whole run; 0 on an input */
    uint64_t expected_lines; /* 0: unknown */
};

struct sink;

/* Works out which files `path` stands for, and touches none. Close it after a failure too. */
int sink_plan(const char *path, const struct sink_options *options, struct sink **planned,
              struct error *error);

/* Lists the absolute paths that it will write, "" for standard output; NULL past the last. */
const char *sink_path(const struct sink *sink, size_t index);

/* Fails where a file is in the way, without `force`. */
int sink_refuse_existing(const struct sink *sink, struct error *error);

int sink_begin(struct sink *sink, const struct sink_content *content, struct error *error);

/* Whether publishing would replace a file. Sync a live sink before it does. */
bool sink_replaces(const struct sink *sink);

/*
 * Waits until the frames of a live sink so far are on the disk, and has its sidecar say so. One
 * thread may call this while another writes. After one failure, it and sink_finish() always fail.
 */
int sink_sync(struct sink *sink, struct error *error);

/* A live sink takes its name, and replaces what had it. Others do that when they finish. */
int sink_publish(struct sink *sink, struct error *error);

/* Up to BATCH_FRAMES. After a failure a file holds none of them. */
int sink_write(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
               struct error *error);

/* Whether frames can be taken back, which a pipe does not allow. */
bool sink_is_file(const struct sink *sink);

/* Whether it is a file, and it and its sidecar are still what their names lead to. */
bool sink_is_in_place(const struct sink *sink);

/* Takes the last frames of the last write back out of a live file. */
int sink_take_back(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
                   struct error *error);

/* States which frames of a live sink are in doubt. A pipe has nowhere to state it. */
int sink_set_doubt(struct sink *sink, const struct doubt_list *doubts, struct error *error);

/* The writer of its sidecar, which is unused beside a pipe. */
struct sidecar_writer *sink_sidecar(struct sink *sink);

/* Waits for the disk. `reason` is for the sidecar; `missed` counts frames lost after the last. */
int sink_finish(struct sink *sink, const char *reason, uint64_t missed, struct error *error);

/* Says how much was written, and where. */
void sink_report(const struct sink *sink, const char *suffix);

uint64_t sink_frames(const struct sink *sink);

/* What was not published vanishes. Accepts NULL. */
void sink_close(struct sink *sink);
