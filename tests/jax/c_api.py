"""Runs HLO modules through tpurr.h, in the library that `tpurr run` names."""

import ctypes
import os

import numpy as np

HLO_MODULE = 1
Size = ctypes.c_size_t


class Handle(ctypes.Structure):
    _fields_ = [("opaque", ctypes.c_int64 * 4)]


class Simulator:
    def __init__(self):
        self.library = ctypes.CDLL(os.environ["TPU_LIBRARY_PATH"])
        self.library.tpurr_error_message.restype = ctypes.c_char_p
        self.driver = ctypes.c_void_p()
        self.call("open", b"sim://v5e-8?numerics=exact", ctypes.byref(self.driver))

    def call(self, name, *arguments):
        function = getattr(self.library, "tpurr_" + name)
        function.restype = ctypes.c_void_p
        error = ctypes.c_void_p(function(*arguments))
        if error:
            message = self.library.tpurr_error_message(error).decode()
            self.library.tpurr_error_free(error)
            raise RuntimeError(message)

    def submit(self, name, *arguments, made=None):
        event = ctypes.c_void_p()
        results = [ctypes.byref(made)] if made else []
        self.call(name, self.driver, *arguments, None, Size(0), *results, ctypes.byref(event))
        return event

    def wait(self, event):
        try:
            self.call("event_wait", event)
        finally:
            self.library.tpurr_event_free(event)

    def make(self, name, *arguments):
        handle = Handle()
        self.wait(self.submit(name, *arguments, made=handle))
        return handle

    def transfer(self, direction, *arguments):
        self.wait(self.submit(f"transfer_{direction}_device", *arguments))

    def allocate(self, core, shape, leaves):
        """A buffer of `shape`. Appends the buffer and an empty array for each leaf to `leaves`."""
        if shape.is_tuple():
            children = [self.allocate(core, child, leaves) for child in shape.tuple_shapes()]
            count = len(children)
            return self.make("allocate_tuple", core, (Handle * count)(*children), Size(count))
        array = np.empty(shape.dimensions(), shape.numpy_dtype())
        leaves.append((self.make("allocate", core, Size(array.nbytes)), array))
        return leaves[-1][0]

    def upload(self, core, shapes, arguments):
        leaves = []
        inputs = [self.allocate(core, shape, leaves) for shape in shapes]
        for (buffer, array), argument in zip(leaves, arguments, strict=True):
            array[...] = argument
            self.transfer("to", ctypes.c_void_p(array.ctypes.data), Size(array.nbytes), buffer)
        return (Handle * len(inputs))(*inputs)

    def run_replicas(self, computation, arguments):
        """Takes and gives a flat list of arrays for each replica."""
        code = computation.as_serialized_hlo_module_proto()
        shape = computation.program_shape()
        count = len(arguments)
        program = self.make("compile", HLO_MODULE, code, Size(len(code)), count)
        cores = (ctypes.c_int * count)(*range(count))
        results = [[] for _ in cores]
        launches = []
        for core in cores:
            loaded = self.make("load", core, program)
            inputs = self.upload(core, shape.parameter_shapes(), arguments[core])
            output = self.allocate(core, shape.result_shape(), results[core])
            launches.append((loaded, inputs, Size(len(inputs)), output, cores, Size(count)))
        for event in [self.submit("execute", *launch) for launch in launches]:
            self.wait(event)
        for buffer, array in sum(results, []):
            self.transfer("from", buffer, ctypes.c_void_p(array.ctypes.data), Size(array.nbytes))
        return [[array for _, array in leaves] for leaves in results]

    def run(self, computation, *arguments):
        return self.run_replicas(computation, [arguments])[0]
