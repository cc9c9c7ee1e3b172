/* A lease: holds a slot for as long as an array refers to it, and the memory for longer. */
#include "client/python/native/lease.h"

#include <errno.h>

#define OPAQUE_POOL 0 /* where the library, which is built into this module, numbers its pools */
#define ARRAY_INTERFACE_VERSION 3

PyObject *error_type;
unsigned fork_count;

PyObject *raise_error(int code, const char *message)
{
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    PyObject *args = Py_BuildValue("iN", -code, text);

    if (args)
        PyErr_SetObject(error_type, args);
    Py_XDECREF(args);
    return NULL;
}

PyObject *raise_no_mapping(int code)
{
    return PyErr_Format(PyExc_MemoryError, "cannot map memory for a frame: %s; keep fewer frames",
                        strerror(-code));
}

int to_u64(PyObject *number, void *u64)
{
    PyObject *integer = PyNumber_Index(number);

    if (!integer)
        return 0;
    *(uint64_t *)u64 = PyLong_AsUnsignedLongLong(integer);
    Py_DECREF(integer);
    if (!PyErr_Occurred())
        return 1;
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "%R is not between 0 and 2**64 - 1", number);
    return 0;
}

void free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);

    PyObject_Free(object);
    Py_DECREF((PyObject *)type);
}

bool client_check(const struct client *client)
{
    if (!client->consumer && !client->producer)
        raise_error(-EBADF, "this producer or consumer is closed");
    else if (client->forks != fork_count)
        raise_error(-EBADF, "this producer or consumer belongs to the process that opened it; "
                            "open another after the fork");
    else
        return true;
    return false;
}

PyTypeObject *lease_type;

static struct lease *lease_new(struct client *client, uint64_t pool, const void *data, size_t bytes)
{
    struct view view;
    int rc = view_open(&view, client->views, pool, data, bytes);

    if (rc < 0)
        return (struct lease *)raise_no_mapping(rc);
    struct lease *lease = (struct lease *)PyType_GenericAlloc(lease_type, 0);

    if (!lease) {
        view_close(&view, client->views);
        return NULL;
    }
    Py_INCREF(&client->base);
    lease->client = client;
    lease->view = view;
    lease->later = client->held;
    if (lease->later)
        lease->later->link = &lease->later;
    lease->link = &client->held;
    client->held = lease;
    return lease;
}

struct lease *lease_of_frame(struct client *client, const struct sigpipe_frame *frame)
{
    /* All of the slot, so that the view serves again after a short frame. */
    struct lease *lease =
        lease_new(client, frame->opaque[OPAQUE_POOL], frame->data, frame->info->frame_bytes);

    if (lease)
        lease->frame = *frame;
    return lease;
}

struct lease *lease_of_slot(struct client *client, const struct sigpipe_slot *slot)
{
    struct lease *lease = lease_new(client, slot->opaque[OPAQUE_POOL], slot->data, slot->bytes);

    if (lease) {
        lease->slot = *slot;
        lease->writable = true;
    }
    return lease;
}

void lease_unlink(struct lease *lease)
{
    if (lease->client->last_taken == lease)
        lease->client->last_taken = NULL;
    *lease->link = lease->later;
    if (lease->later)
        lease->later->link = lease->link;
    lease->link = NULL;
}

int lease_hand_back(struct lease *lease)
{
    struct client *client = lease->client;

    lease_unlink(lease);
    if (client->forks != fork_count)
        return 0; /* the rings are the parent's */
    return lease->writable ? sigpipe_producer_cancel(client->producer, &lease->slot)
                           : sigpipe_consumer_release(client->consumer, &lease->frame);
}

/* Where a release fails, the consumer's next call fails too, and says why. */
static void lease_dealloc(PyObject *self)
{
    struct lease *lease = (struct lease *)self;
    struct client *client = lease->client;

    if (client) {
        if (lease->link)
            lease_hand_back(lease);
        client->kept -= lease->counted;
        view_close(&lease->view, client->views);
        Py_DECREF(&client->base);
    }
    free_object(self);
}

static PyObject *lease_array_interface(PyObject *self, void *Py_UNUSED(unused))
{
    const struct lease *lease = (struct lease *)self;
    size_t bytes = lease->writable ? lease->slot.bytes : lease->frame.bytes;

    if (!lease->view.data)
        return PyErr_Format(PyExc_ValueError, "this slot was committed or cancelled");
    return Py_BuildValue("{si ss s(n) s(NO)}", "version", ARRAY_INTERFACE_VERSION, "typestr", "|u1",
                         "shape", (Py_ssize_t)bytes, "data", PyLong_FromVoidPtr(lease->view.data),
                         lease->writable ? Py_False : Py_True);
}

/* Parts the view from a slot that is about to leave. `kept`: arrays over it still exist. */
static int part_view(struct lease *lease, bool kept)
{
    int rc = kept ? view_make_private(&lease->view, true) : 0;

    if (!kept)
        view_close(&lease->view, lease->client->views);
    if (rc < 0)
        raise_no_mapping(rc);
    return rc;
}

static PyObject *lease_commit(PyObject *self, PyObject *args)
{
    struct lease *lease = (struct lease *)self;
    struct sigpipe_slot slot = lease->slot;
    int kept;

    if (!PyArg_ParseTuple(args, "pIO&O&", &kept, &slot.lines, to_u64, &slot.timestamp_ns, to_u64,
                          &slot.tag) ||
        !client_check(lease->client))
        return NULL;
    if (!lease->link)
        return PyErr_Format(PyExc_ValueError, "this slot was committed or cancelled");
    if (part_view(lease, kept) < 0)
        return NULL;
    int rc = sigpipe_producer_commit(lease->client->producer, &slot);

    if (rc < 0) {
        raise_error(rc, sigpipe_producer_error(lease->client->producer));
        lease_hand_back(lease);
        return NULL;
    }
    lease_unlink(lease);
    return Py_BuildValue("");
}

static PyObject *lease_cancel(PyObject *self, PyObject *kept)
{
    struct lease *lease = (struct lease *)self;

    if (lease->link) {
        if (part_view(lease, kept == Py_True) < 0)
            return NULL;
        lease_hand_back(lease);
    }
    return Py_BuildValue("");
}

static PyMethodDef methods[] = {
    {"commit", lease_commit, METH_VARARGS, NULL},
    {"cancel", lease_cancel, METH_O, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "__array_interface__", .get = lease_array_interface},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, lease_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

PyType_Spec lease_spec = {
    .name = "sigpipe._native.Lease",
    .basicsize = sizeof(struct lease),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
