/*
 * What sigpiped-ctl shares with a tool that writes a format by its library. The frames never pass
 * through the tool: sigpiped-ctl writes them at `offset`, and the tool writes what stands around
 * them. The file is the tool's standard output, and requests come on its standard input.
 */
#pragma once

#include "client/files/write/array.h"

#include <stdatomic.h>

#define TIFF_HEAD_BYTES (4 * KIB)

enum write_request {
    WRITE_START, /* with the descriptors of the job, and of the file that has the frames, and of any
                    numbers of their rows */
    WRITE_UPDATE, /* has the head count the frames so far */
    WRITE_FINISH, /* a hang-up means the same for a live file, whose recorder was killed */
};

/* A tool that fails says why, and exits. */
enum write_answer {
    WRITE_DONE,
    WRITE_NO_TAIL, /* a live file has all its frames, but not what should follow them */
};

struct write_job {
    struct geometry geometry;
    enum array_form form;
    uint64_t offset;
    bool live;
    _Atomic uint64_t bytes;  /* of whole frames */
    _Atomic uint64_t volume; /* as the array has it */
    atomic_bool is_uneven;
    atomic_bool lost_time;
    bool is_en_face;     /* a TIFF has a row for each frame, and a page for each value of a line */
    char name[PATH_MAX]; /* for messages */
    char path[PATH_MAX]; /* that the file will have */
    char hidden[PATH_MAX]; /* a name that it has meanwhile, if it is too large for MAT-file 5 */
    char description[];    /* as JSON */
};
