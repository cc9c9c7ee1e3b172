/* Runs the tool of a container, as write_job.h describes. It takes the output's `state`. */
#pragma once

#include "client/files/write/output.h"
#include "client/files/write/write_job.h"
#include "common/base/locate.h"

struct write_tool {
    enum program program;
    const char *library;
    const char *without_tail; /* what a file then lacks */
};

/* The array has its form and geometry by now. The frames follow `offset` bytes of head. */
int write_tool_begin(struct sink_output *output, const struct write_tool *tool, uint64_t offset,
                     struct error *error);

struct write_job *write_tool_job(const struct sink_output *output);

/* For struct container. */
int write_tool_update(struct sink_output *output, struct error *error);
int write_tool_finish(struct sink_output *output, struct error *error);
void write_tool_close(struct sink_output *output);
