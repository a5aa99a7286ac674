"""The text of a random JAX program, and the values that it has so far.

Integers wrap around. Floats only ever hold whole numbers, and each value carries a bound that keeps
them exact in their type, so no order of summation and no fusion can change a result.
"""

import math
import random
from dataclasses import dataclass, replace

EXACT_UP_TO = {"bfloat16": 2**8, "float16": 2**11, "float32": 2**24, "float64": 2**53}
INTEGERS = ("int8", "uint8", "int16", "int32", "uint32", "int64")
TYPES = ("bool", *INTEGERS, *EXACT_UP_TO, "int32", "float32", "float32")
SMALL = 12  # The bound of arguments, constants and whatever crosses into or out of a region.


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]
    dtype: str
    bound: int = SMALL  # On the magnitude of a float.

    def __str__(self):
        return self.name

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


def listed(values):
    return "(" + "".join(f"{value}, " for value in values).rstrip() + ")"


class Writer:
    """The text so far and the values in scope, with ways to find or make a value of any kind."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.scope = []
        self.depth = 0
        self.names = 0
        # Every so often, arrays are large enough for several tiles and threads.
        a = self.choose(67, 130, 260) if self.chance(0.2) else self.random.randint(2, 6)
        b = self.random.randint(1, 9)
        self.shapes = [(a, a), (a, a), (a, b), (a,), (b, a, 2), ()]
        self.types = self.random.sample(TYPES, self.choose(1, 2, 4))

    def choose(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def bind(self, expression, likes):
        """Names the values that `expression`, a tuple, gives."""
        values = [replace(like, name=self.fresh("v")) for like in likes]
        self.write(f"{listed(values)} = {expression}")
        self.scope += values
        return values

    def let(self, expression, like, **changes):
        value = replace(like, name=self.fresh("v"), **changes)
        self.write(f"{value} = {expression}")
        self.scope.append(value)
        return value

    def pick(self, accept=lambda value: True):
        """A value in scope, more likely a recent one; or None."""
        values = [value for value in self.scope if accept(value)]
        if not values:
            return None
        return self.random.choice(values[-3:] if self.chance(0.5) else values)

    def array(self):
        """A value with at least one axis, and one of its axes."""
        value = self.pick(lambda value: value.rank) or self.fit(self.pick(), self.shapes[0])
        return value, self.random.randrange(value.rank)

    def find(self, shape, dtype):
        same = self.pick(lambda value: value.shape == shape) if self.chance(0.7) else None
        return self.convert(self.fit(same or self.pick(), shape), dtype)

    def fit(self, value, shape):
        size = math.prod(shape)
        if value.shape == shape:
            return value
        if value.size < size:
            axes = [axis for axis in range(len(shape)) if shape[axis] <= value.size]
            axes = self.random.sample(axes, min(1, len(axes)))
            value = self.fit(value, tuple(shape[axis] for axis in axes))
            return self.let(f"lax.broadcast_in_dim({value}, {shape}, {axes})", value, shape=shape)
        start = self.random.randint(0, value.size - size)
        text = f"{value}.ravel()[{start}:{start + size}].reshape({shape})"
        return self.let(text, value, shape=shape)

    def shrink(self, value, bound=SMALL):
        if value.dtype not in EXACT_UP_TO or value.bound <= bound:
            return value
        return self.let(f"jnp.fmod({value}, {bound + 1})", value, bound=bound)

    def convert(self, value, dtype):
        if value.dtype == dtype:
            return value
        if value.dtype in INTEGERS and dtype in EXACT_UP_TO:
            return self.let(f"({value} % 13).astype('{dtype}')", value, dtype=dtype, bound=SMALL)
        value = self.shrink(value, 100)
        by_way_of = ".astype('int32')" if value.dtype in EXACT_UP_TO and dtype in INTEGERS else ""
        return self.let(f"{value}{by_way_of}.astype('{dtype}')", value, dtype=dtype)

    def summable(self, value, terms):
        """`value`, as a number that can be multiplied by `terms` and stay exact."""
        if value.dtype == "bool":
            return self.convert(value, "int32")
        if value.bound * terms > EXACT_UP_TO.get(value.dtype, math.inf):
            value = self.shrink(value)
        if value.bound * terms > EXACT_UP_TO.get(value.dtype, math.inf):
            value = self.convert(value, "float32" if terms < 2**20 else "float64")
        return value

    def indices(self, shape, size):
        """Some are just out of bounds."""
        value = self.find(shape, "int32")
        return self.let(f"{value} % {size + 2} - 1", value)
