/* Where frames go: a file of the kind that its name says, with its sidecar, or a pipe. */
#pragma once

#include "client/files/sidecar/writer.h"
#include "client/files/write/output.h"

struct sink;

/* Works out which files `path` stands for, and touches none. Close it after a failure too. */
int sink_plan(const char *path, const struct sink_options *options, struct sink **planned,
              struct error *error);

/* Lists the absolute paths that it will write, "" for standard output; NULL past the last. */
const char *sink_path(const struct sink *sink, size_t index);

/* Fails where a file is in the way, without `force`. */
int sink_refuse_existing(const struct sink *sink, struct error *error);

/* Whether beginning takes so long that no frame should wait for it. */
bool sink_begins_slowly(const struct sink *sink);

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

/* Up to BATCH_FRAMES, with the times of each. After a failure a file holds none of them. */
int sink_write(struct sink *sink, const struct sigpipe_frame *frames,
               const struct line_times *times, size_t count, struct error *error);

/* Whether frames can be taken back, which a pipe does not allow. */
bool sink_is_file(const struct sink *sink);

/* Whether it is a file, and all its files are still what their names lead to. */
bool sink_is_in_place(const struct sink *sink);

/* Takes the last frames of the last write back out of a live file. */
int sink_take_back(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
                   struct error *error);

/* The frames that follow have the same shape, and this description. Returns whether it differs. */
bool sink_note_settings(struct sink *sink, const json_t *description);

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
