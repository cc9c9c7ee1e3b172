/* Sets up the module, its types and its exception. */
#include "client/python/native/native.h"

#include <pthread.h>

PyTypeObject *client_type, *lease_type;
unsigned fork_count;

static PyObject *error_type;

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
