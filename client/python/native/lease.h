/*
 * A lease holds a client's slot for as long as an array refers to it, and the memory for longer.
 *
 * Once a client is open, the library is called only with the GIL held and never waits; Python
 * polls its descriptor. So the GIL is the lock that the library asks for, and any thread may drop
 * the last array of a frame. That runs no Python code, in which a KeyboardInterrupt would be lost.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03080000 /* one build serves Python 3.8 and all later ones */
#include <Python.h>

#include "client/python/native/view.h"

#include <sigpipe.h>

struct client {
    PyObject base;
    /* One is set until the client is closed. */
    struct sigpipe_consumer *consumer;
    struct sigpipe_producer *producer;
    struct view_cache *views;
    unsigned forks;                 /* as counted when it was opened */
    struct lease *held;             /* the leases that have their slot */
    const struct lease *last_taken; /* by the user, while it is among those */
    Py_ssize_t kept; /* the frames that the user has been given and still refers to */
    bool torn;       /* the daemon took a slot back before its frame was copied */

    /* What a consumer took from the library stays here until Python has made a frame of it. */
    enum sigpipe_event event;
    struct sigpipe_frame next;
    uint32_t next_session;
    bool has_next;
    struct lease *next_lease;
};

/* One frame's or slot's memory: the base of every array over it. */
struct lease {
    PyObject base;
    struct client *client;
    struct lease *later; /* in client->held */
    struct lease **link; /* what points here in that list; NULL once the slot has gone back */
    struct view view;
    bool writable; /* a producer's */
    bool counted;  /* in client->kept */
    union {
        struct sigpipe_frame frame;
        struct sigpipe_slot slot;
    };
};

extern PyObject *error_type;
extern unsigned fork_count; /* forks between the first process and this one */

/* Raises sigpipe.Error for a negative errno value, and returns NULL. */
PyObject *raise_error(int code, const char *message);
PyObject *raise_no_mapping(int code);

/* A converter for PyArg_ParseTuple(), whose own formats let unsigned numbers wrap. */
int to_u64(PyObject *number, void *u64);

/* Frees an object of one of the two types. */
void free_object(PyObject *object);

/* Raises, and returns false, unless this process may call the library for the client. */
bool client_check(const struct client *client);

extern PyType_Spec lease_spec;
extern PyTypeObject *lease_type;

/* These two raise on failure, and leave the frame or slot with the caller. */
struct lease *lease_of_frame(struct client *client, const struct sigpipe_frame *frame);
struct lease *lease_of_slot(struct client *client, const struct sigpipe_slot *slot);

/* Stops counting the slot as held, and tells the library nothing. */
void lease_unlink(struct lease *lease);

/* Releases the frame or cancels the slot, and returns what the library did. */
int lease_hand_back(struct lease *lease);
