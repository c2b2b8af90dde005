#include <Python.h>

int answer(void);

static PyObject *call_answer(PyObject *self, PyObject *unused) { return PyLong_FromLong(answer()); }

static PyMethodDef methods[] = {{"answer", call_answer, METH_NOARGS, ""}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", "", -1, methods};

PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&module); }
