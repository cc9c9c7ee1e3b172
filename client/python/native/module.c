/* Sets up sigpipe._native: libsigpipe's calls, and the lifetime of the memory under arrays. */
#include "client/python/native/client.h"
#include "client/python/native/lease.h"

#include <pthread.h>

static void count_fork(void)
{
    fork_count++;
}

static PyMethodDef functions[] = {
    {"open_consumer", open_consumer, METH_VARARGS, NULL},
    {"open_producer", open_producer, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "sigpipe._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return PyErr_NoMemory();
    client_type = (PyTypeObject *)PyType_FromSpec(&client_spec);
    lease_type = client_type ? (PyTypeObject *)PyType_FromSpec(&lease_spec) : NULL;
    if (!lease_type)
        return NULL;
    error_type = PyErr_NewExceptionWithDoc(
        "sigpipe.Error", "What sigpipe refused or could not do; `errno` tells the kind.",
        PyExc_OSError, NULL);
    PyObject *module = error_type ? PyModule_Create(&definition) : NULL;

    if (module && (PyObject_SetAttrString(module, "Error", error_type) < 0 ||
                   PyModule_AddStringConstant(module, "VERSION", SIGPIPE_VERSION) < 0))
        Py_CLEAR(module);
    return module;
}
