/* A producer or a consumer of libsigpipe, as a Python object whose calls never wait. */
#pragma once

#include "client/python/native/native.h"

extern PyType_Spec client_spec;
extern PyTypeObject *client_type;

PyObject *open_consumer(PyObject *module, PyObject *args);
PyObject *open_producer(PyObject *module, PyObject *args);
