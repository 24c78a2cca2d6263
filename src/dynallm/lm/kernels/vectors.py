"""Writing vector code as Python. Running a function on these objects emits its instructions.

Numba cannot keep a tile of vectors in registers, and takes seconds to compile what this does in a fraction of one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]

FLOAT, INT8, INT16, INT32, INT64 = ir.FloatType(), *map(ir.IntType, (8, 16, 32, 64))
BITS = {FLOAT: 32, INT8: 8, INT16: 16, INT32: 32, INT64: 64}


@dataclass(frozen=True)
class Vector:
    """Some numbers in registers. A scalar is a vector of one lane, and like a Python number it is broadcast."""

    code: Any
    raw: Any

    def __len__(self) -> int:
        return int(self.raw.type.count)

    @property
    def element(self) -> Any:
        """The type of each lane."""
        return self.raw.type.element

    def like(self, other: Vector | float) -> Vector:
        """Returns the other with this one's lanes."""
        if not isinstance(other, Vector):
            return constant(self.code, other, self.element, len(self))
        return other.pick([0] * len(self)) if len(other) < len(self) else other

    def pick(self, lanes: Iterable[int], following: Vector | None = None) -> Vector:
        """Returns some lanes of this vector and the one that follows it."""
        chosen = list(lanes)
        indices = ir.Constant(ir.VectorType(INT32, len(chosen)), chosen)
        return Vector(self.code, self.code.shuffle_vector(self.raw, (following or self).raw, indices))

    def view(self, element: Any) -> Vector:
        """Reads the same bits as another type."""
        kind = ir.VectorType(element, len(self) * BITS[self.element] // BITS[element])
        return Vector(self.code, self.code.bitcast(self.raw, kind))

    def to(self, element: Any) -> Vector:
        """Converts each lane to another type."""
        resize = "sext" if BITS[element] > BITS[self.element] else "trunc"
        name = "fptosi" if self.element == FLOAT else "sitofp" if element == FLOAT else resize
        kind = ir.VectorType(element, len(self))
        return self if element == self.element else Vector(self.code, getattr(self.code, name)(self.raw, kind))

    def apply(self, intrinsic: str, *others: Vector | float) -> Vector:
        """Calls one of LLVM's functions that work lane by lane, such as `rint`."""
        name = f"llvm.{intrinsic}.v{len(self)}{self.element.intrinsic_name}"
        return Vector(self.code, call(self.code, name, self.raw.type, self.raw, *(self.like(x).raw for x in others)))

    def below(self, bound: Vector | float, then: Vector | float, otherwise: Vector) -> Vector:
        """Chooses, lane by lane, by whether this is less than the bound."""
        compare = self.code.fcmp_ordered if self.element == FLOAT else self.code.icmp_signed
        less = compare("<", self.raw, self.like(bound).raw)
        return Vector(self.code, self.code.select(less, otherwise.like(then).raw, otherwise.raw))

    def at_least(self, bound: Vector | float) -> Vector:
        """Returns the greater of each lane and the bound. A lane that is NaN stays so."""
        return self.below(bound, bound, self)

    def at_most(self, bound: Vector | float) -> Vector:
        """Returns the lesser of each lane and the bound."""
        return self.like(bound).below(self, bound, self)

    def _operate(self, on_integers: str, on_floats: str, other: Vector | float) -> Vector:
        left = other.like(self) if isinstance(other, Vector) else self
        operation = getattr(self.code, on_floats if self.element == FLOAT else on_integers)
        return Vector(self.code, operation(left.raw, left.like(other).raw))

    __add__ = __radd__ = partialmethod["Vector"](_operate, "add", "fadd")
    __mul__ = __rmul__ = partialmethod["Vector"](_operate, "mul", "fmul")
    __sub__ = partialmethod["Vector"](_operate, "sub", "fsub")
    __truediv__ = __floordiv__ = partialmethod["Vector"](_operate, "sdiv", "fdiv")
    __mod__ = partialmethod["Vector"](_operate, "srem", "frem")


Index = Vector | int


@dataclass(frozen=True)
class Matrix:
    """Rows of numbers in memory. `matrix[row, column, lanes]` loads a vector, and `matrix[row, column]` a scalar."""

    code: Any
    address: Any
    element: Any
    width: Vector

    def __getitem__(self, place: tuple[Index, Index] | tuple[Index, Index, int]) -> Vector:
        row, column, lanes = (*place, 1)[:3]
        return Vector(self.code, self.code.load(self._at(row, column, lanes), align=1))

    def __setitem__(self, place: tuple[Index, Index], value: Vector) -> None:
        self.code.store(value.raw, self._at(*place, len(value)), align=1)

    def part(self, row: Index, column: Index, width: int) -> Matrix:
        """Returns the memory from a place on, as rows of a width. A loop over it needs little arithmetic."""
        address = self.code.bitcast(self._at(row, column, 1), self.element.as_pointer())
        return Matrix(self.code, address, self.element, self.width.like(width))

    def prefetch(self, row: Index, column: Index) -> None:
        """Starts to bring a place into the second-level cache. It may lie past the end."""
        call(self.code, "llvm.prefetch.p0", ir.VoidType(), self._at(row, column, 1), INT32(0), INT32(2), INT32(1))

    def _at(self, row: Index, column: Index, lanes: Any) -> Any:
        offset = self.code.extract_element((self.width * row + column).raw, INT32(0))
        pointer = self.code.gep(self.address, [offset], source_etype=self.element)
        return self.code.bitcast(pointer, ir.VectorType(self.element, lanes).as_pointer())


class Variable:
    """A vector that a loop changes."""

    def __init__(self, initial: Vector) -> None:
        self._lanes, self._stored = len(initial), local(initial.code, 1, len(initial), initial.element)
        self.value = initial

    @property
    def value(self) -> Vector:
        """What it holds at this point of the code."""
        return self._stored[0, 0, self._lanes]

    @value.setter
    def value(self, new: Vector) -> None:
        self._stored[0, 0] = new


def constant(code: Any, number: float, element: Any = FLOAT, lanes: int = 1) -> Vector:
    """Returns a vector with the number in each lane."""
    return Vector(code, ir.Constant(ir.VectorType(element, lanes), [number] * lanes))


def local(code: Any, rows: int, width: int, element: Any = FLOAT) -> Matrix:
    """Returns a matrix on the stack, which is not initialised."""
    with code.goto_entry_block():
        address = code.alloca(element, rows * width)
        address.align = 64
    return Matrix(code, address, element, constant(code, width, INT64))


def loop(code: Any, start: Index, stop: Index, step: int = 1) -> Iterator[Vector]:
    """Like `range`, but the body is emitted once, and repeats when the kernel runs."""
    index = Variable(constant(code, 0, INT64) + start)
    test, body, after = (code.append_basic_block() for _ in range(3))
    code.branch(test)
    code.position_at_end(test)
    less = code.icmp_signed("<", index.value.raw, index.value.like(stop).raw)
    code.cbranch(code.extract_element(less, INT32(0)), body, after)
    code.position_at_end(body)
    yield index.value
    index.value += step
    code.branch(test)
    code.position_at_end(after)


def call(code: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return code.call(code.module.globals.get(name) or ir.Function(code.module, kind, name), arguments)
