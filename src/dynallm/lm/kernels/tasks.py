"""Compiling a kernel, and running it on PyTorch's threads.

A pool of our own would compete for the cores with PyTorch's, whose threads spin while they wait.
"""

import ctypes
import struct
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from llvmlite import binding, ir  # type: ignore[import-untyped]

from dynallm.lm import hardware
from dynallm.lm.kernels.vectors import FLOAT, INT8, INT16, INT32, INT64, Matrix, Vector, constant, loop

ELEMENTS = {torch.float32: FLOAT, torch.int8: INT8, torch.int16: INT16, torch.int32: INT32, torch.bfloat16: INT16}


class Task:
    """A kernel, which is compiled for the types of its first call.

    Args:
        emit: Emits the code for one index of a range. It takes the index, a `Matrix` for each tensor of the call, and
            a `Vector` for each whole number. A tensor's rows run along its first axis, and are contiguous.
    """

    def __init__(self, emit: Callable[..., None]) -> None:
        self._emit = emit
        self._compiled: tuple[Any, int] | None = None

    def __call__(self, count: int, tensors: tuple[torch.Tensor, ...], *numbers: int) -> None:
        """Runs the kernel for each index below `count`. Nothing checks that it keeps within its tensors."""
        # The code lives as long as its engine, which another thread's first call may replace.
        _engine, address = self._compiled = self._compiled or _compile(self._module(tensors, len(numbers)))
        words = [*[each.data_ptr() for each in tensors], *[each.stride(0) for each in tensors], *numbers]
        if _parallel_for()(0, count, 1, address, struct.pack(f"{len(words)}q", *words)):
            raise RuntimeError("PyTorch could not run a task on its threads.")

    def _module(self, tensors: tuple[torch.Tensor, ...], numbers: int) -> Any:
        module = ir.Module()
        task = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT64, INT64, INT64.as_pointer()]), "task")
        entry, code = ir.IRBuilder(task.append_basic_block()), ir.IRBuilder(task.append_basic_block())
        entry.branch(code.block)
        begin, end = (Vector(code, code.bitcast(each, ir.VectorType(INT64, 1))) for each in task.args[:2])
        given = Matrix(code, task.args[2], INT64, constant(code, 0, INT64))
        matrices = []
        for place, tensor in enumerate(tensors):
            element = ELEMENTS[tensor.dtype]
            address = code.inttoptr(code.bitcast(given[0, place].raw, INT64), element.as_pointer())
            matrices.append(Matrix(code, address, element, given[0, len(tensors) + place]))
        rest = [given[0, 2 * len(tensors) + place] for place in range(numbers)]
        for index in loop(code, begin, end):
            self._emit(index, *matrices, *rest)
        code.ret_void()
        return module


def specialised(emit: Callable[..., None]) -> Callable[..., Task]:
    """Decorates a kernel whose first parameters are constants. Given those, the result returns its task."""
    return cache(lambda *constants: Task(partial(emit, *constants)))


def _compile(module: Any) -> tuple[Any, int]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = ",".join(f"+{each}" for each in sorted(hardware.processor_features()))
    machine = binding.Target.from_default_triple().create_target_machine(features=features, jit=True)
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    engine = binding.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    return engine, engine.get_function_address("task")


@cache
def _parallel_for() -> Any:
    """Returns `torch_parallel_for` of PyTorch's stable C interface (torch/csrc/stable/c/shim.h)."""
    function = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__).torch_parallel_for
    function.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    return function
