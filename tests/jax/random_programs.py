"""Writes seeded random JAX programs, as Python source, whose results are exact on any backend.

The programs aim at a planner's weak points. Shapes come from a small pool, often square, so values
are shared, read through views, and needed again after something has updated them.
"""

import math
import re
from dataclasses import dataclass, replace

from program_writer import EXACT_UP_TO, INTEGERS, SMALL, Value, Writer, listed

MAX_DEPTH = 3
MAX_ELEMENTS = 200_000
PRELUDE = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"


@dataclass(frozen=True)
class Program:
    source: str  # Defines main().
    parameters: list[Value]
    donated: tuple[int, ...]


def without(shape, axes):
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def constant(w):
    like = Value("", w.choose(*w.shapes), w.choose(*w.types))
    if w.chance(0.5):
        return w.let(f"jnp.full({like.shape}, {w.random.randint(0, 9)}, '{like.dtype}')", like)
    if like.rank and w.chance(0.5):
        text = f"lax.broadcasted_iota('int32', {like.shape}, {w.random.randrange(like.rank)})"
        return w.let(text, like, dtype="int32")
    numbers = f"np.arange({like.size}).reshape({like.shape}) * 7 % 11"
    return w.let(f"jnp.asarray({numbers}, '{like.dtype}')", like)


def elementwise(w):
    a = w.pick()
    kind = w.choose(
        "arithmetic", "arithmetic", "arithmetic", "unary", "select", "compare", "convert"
    )
    if kind == "convert":
        return w.convert(a, w.choose(*w.types))
    if kind == "unary":
        return w.let(w.choose(f"-{a}", f"abs({a})") if a.dtype != "bool" else f"~{a}", a)
    b = w.find(a.shape, a.dtype)
    if kind == "compare":
        return w.let(f"{a} {w.choose('<', '>=', '==', '!=')} {b}", a, dtype="bool", bound=1)
    if kind == "select":
        mask = w.find(w.choose(a.shape, ()), "bool")
        return w.let(f"lax.select({mask}, {a}, {b})", a, bound=max(a.bound, b.bound))
    if a.dtype == "bool" or (a.dtype in INTEGERS and w.chance(0.2)):
        return w.let(f"{a} {w.choose('^', '^', '&', '|')} {b}", a)
    if (a.bound + 1) * (b.bound + 1) > EXACT_UP_TO.get(a.dtype, math.inf):
        a, b = w.shrink(a), w.shrink(b)
    text = w.choose(f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"jnp.maximum({a}, {b})")
    bound = (a.bound + 1) * (b.bound + 1) if a.dtype in EXACT_UP_TO else SMALL
    return w.let(text, a, bound=bound)


def view(w):
    a, axis = w.array()
    kind = w.choose("transpose", "transpose", "reverse", "slice", "reshape", "broadcast")
    if kind == "transpose":
        order = w.random.sample(range(a.rank), a.rank)
        return w.let(f"{a}.transpose({order})", a, shape=tuple(a.shape[i] for i in order))
    if kind == "reverse":
        return w.let(f"jnp.flip({a}, {axis})", a)
    if kind == "slice":
        start, step = w.random.randrange(a.shape[axis]), w.choose(1, 1, 2, 3)
        shape = resized(a.shape, axis, len(range(start, a.shape[axis], step)))
        return w.let(f"lax.slice_in_dim({a}, {start}, None, {step}, {axis})", a, shape=shape)
    if kind == "reshape":
        shape = w.choose(a.shape[::-1], (a.size,), (a.shape[axis], a.size // a.shape[axis]))
        return w.let(f"{a}.reshape({shape})", a, shape=shape)
    row = f"lax.slice_in_dim({a}, {a.shape[axis] - 1}, None, 1, {axis})"
    return w.let(f"jnp.broadcast_to({row}, {a.shape})", a)


def with_own_view(w):
    """An op that must not run in place, though its operand may not be needed again."""
    a, axis = w.array()
    a = w.summable(a, 2)
    views = [f"jnp.flip({a}, {axis})", f"jnp.roll({a}, 1, {axis})", f"{a}.ravel()[0]"]
    views += [f"{a}.T.reshape({a.shape})", f"{a}.max({axis}, keepdims=True)"]
    return w.let(f"{a} - {w.choose(*views)}", a, bound=2 * a.bound)


def concatenate_or_pad(w):
    a, axis = w.array()
    if a.size > MAX_ELEMENTS // 3:
        return a
    b = w.find(w.choose(a.shape, ()), a.dtype)
    if b.rank:
        text, size = f"lax.concatenate([{a}, {b}, {a}], {axis})", 3 * a.shape[axis]
    else:
        low, high, interior = w.choose(-1, 0, 2), w.choose(1, 2), w.choose(0, 0, 1)
        padding = resized(((0, 0, 0),) * a.rank, axis, (low, high, interior))
        text = f"lax.pad({a}, {b}, {padding})"
        size = low + high + a.shape[axis] + interior * (a.shape[axis] - 1)
    return w.let(text, a, shape=resized(a.shape, axis, size), bound=max(a.bound, b.bound))


def reduce(w):
    a, axis = w.array()
    kind = w.choose("sum", "sum", "max", "min", "argmax")
    if kind == "argmax":
        text = f"lax.argmax({a}, {axis}, 'int32')"
        return w.let(text, a, shape=without(a.shape, [axis]), dtype="int32")
    axes = tuple(sorted({axis, w.random.randrange(a.rank)}))
    shape = without(a.shape, axes)
    if kind != "sum":
        return w.let(f"{a}.{kind}({axes})", a, shape=shape)
    terms = a.size // math.prod(shape)
    a = w.summable(a, terms)
    return w.let(f"lax.reduce_sum({a}, {axes})", a, shape=shape, bound=a.bound * terms)


def normalise(w):
    """Reductions that are broadcast back, one after another, as in a softmax and its gradient."""
    a, axis = w.array()
    for _ in range(w.random.randint(1, 3)):
        axis = w.choose(axis, axis, -1, 0)
        a = w.summable(a, a.shape[axis] + 1)
        total = f"{a}.{w.choose('sum', 'max')}({axis}, keepdims=True).astype({a}.dtype)"
        a = w.shrink(w.let(f"{a} - {total}", a, bound=a.bound * (a.shape[axis] + 1)))
    return a


def random_bits(w):
    shape = w.choose(*w.shapes)
    key = f"jax.random.key({w.find((), 'int32')})"
    dtype = w.choose("uint8", "uint32")
    return w.let(f"jax.random.bits({key}, {shape}, '{dtype}')", Value("", shape, dtype))


def dot(w):
    a, axis = w.array()
    a = w.summable(a, SMALL * a.shape[axis])
    square = a.size**2 <= MAX_ELEMENTS * a.shape[axis] ** 2 and a.rank <= 2 and w.chance(0.5)
    b = w.shrink(a if square else w.find((a.shape[axis], w.choose(1, 3)), a.dtype))
    other = axis if square else 0
    shape = without(a.shape, [axis]) + without(b.shape, [other])
    text = f"lax.dot_general({a}, {b}, ((({axis},), ({other},)), ((), ())))"
    if w.chance(0.4):
        text, shape = f"{text}.T", shape[::-1]
    return w.let(text, a, shape=shape, bound=a.bound * SMALL * a.shape[axis])


def dynamic_slice(w):
    a, axis = w.array()
    size = w.random.randint(1, a.shape[axis])
    text = f"lax.dynamic_slice_in_dim({a}, {w.indices((), a.shape[axis])}, {size}, {axis})"
    return w.let(text, a, shape=resized(a.shape, axis, size))


def gather(w):
    a, axis = w.array()
    count = w.choose(1, 3, a.shape[axis])
    text = f"jnp.take({a}, {w.indices((count,), a.shape[axis])}, {axis}, mode='clip')"
    return w.let(text, a, shape=resized(a.shape, axis, count))


def update(w, a=None):
    """Writes into `a`, often something that was read from `a`. A small bound stays small."""
    a = a or w.array()[0]
    axis = w.random.randrange(a.rank)
    size = w.random.randint(1, a.shape[axis])
    shape = resized(a.shape, axis, size)
    if w.chance(0.4):
        text = f"lax.slice_in_dim({w.choose(a, f'jnp.flip({a})')}, 0, {size}, 1, {axis})"
        new = w.let(text, a, shape=shape)
    else:
        new = w.shrink(w.find(shape, a.dtype))
    if w.chance(0.6):
        start = w.indices((), a.shape[axis])
        text = f"lax.dynamic_update_slice_in_dim({a}, {new}, {start}, {axis})"
    else:
        place = ":, " * axis + str(w.indices((size,), a.shape[axis]))
        method = w.choose("set", "max", "add" if a.dtype in INTEGERS else "min")
        text = f"{a}.at[{place}].{method}({new}, mode='drop')"
    return w.let(text, a, bound=max(a.bound, new.bound))


def sort(w):
    a, axis = w.array()
    b = w.find(a.shape, w.choose(*w.types))
    return w.bind(f"lax.sort(({a}, {b}), {axis}, num_keys={w.choose(1, 2)})", [a, b])[1]


def cumsum(w):
    a, axis = w.array()
    a = w.summable(a, a.shape[axis])
    text = f"lax.cumsum({a}, {axis}, reverse={w.chance(0.5)})"
    return w.let(text, a, bound=a.bound * a.shape[axis])


def barrier(w):
    values = [w.pick(), w.pick()]
    return w.bind(f"lax.optimization_barrier({listed(values)})", values)[0]


def carries(w):
    """Values to pass into a region. Several are alike, or the same, so that they can be swapped."""
    first = w.pick()
    values = [first]
    for _ in range(w.random.randint(0, 3)):
        kind = w.choose("same", "alike", "alike", "any")
        like = w.pick() if kind == "any" else first
        values.append(w.find(like.shape, like.dtype) if kind == "alike" else like)
    return [replace(w.shrink(value), bound=SMALL) for value in values]


def region_result(w, like, parameters, earlier):
    def alike(values):
        return [v for v in values if (v.shape, v.dtype) == (like.shape, like.dtype)]

    kind = w.choose("parameter", "parameter", "repeat", "update", "update", "found", "found")
    if kind == "repeat" and alike(earlier):
        return w.choose(*alike(earlier))
    if kind == "parameter" and alike(parameters):
        value = w.choose(*alike(parameters))
        # JAX would lift a carry that it can see passing through out of the loop.
        return (
            w.let(w.choose(f"lax.optimization_barrier({value})", f"jnp.flip({value})"), value)
            if w.chance(0.5)
            else value
        )
    if kind == "update" and like.rank and alike(parameters):
        return update(w, w.choose(*alike(parameters)))
    return w.shrink(w.find(like.shape, like.dtype))


def region(w, likes, result_likes):
    """Writes a function, which may use the values around it, and returns its name."""
    name = w.fresh("f")
    parameters = [replace(like, name=w.fresh("p")) for like in likes]
    w.write(f"def {name}{listed(parameters)}:")
    outer = w.scope
    w.scope = w.random.sample(outer, min(len(outer), 3)) + parameters
    w.depth += 1
    steps(w, w.random.randint(0, 6))
    results = []
    for like in result_likes:
        results.append(region_result(w, like, parameters, results))
    w.write(f"return {listed(results)}")
    w.depth -= 1
    w.scope = outer
    return name


def while_loop(w):
    values = carries(w)
    turns = w.choose(0, 1, 2, 3, 4, f"{w.find((), 'int32')} % 4")
    body = region(w, [Value("", (), "int32"), *values], values)
    step = f"lambda s: (s[0] + 1, *{body}(*s))"
    text = f"lax.while_loop(lambda s: s[0] < {turns}, {step}, (np.int32(0), *{listed(values)}))[1:]"
    return w.bind(text, values)[0]


def scan(w):
    values = carries(w)
    inputs = w.shrink(w.array()[0])
    row = replace(inputs, shape=inputs.shape[1:], bound=SMALL)
    length = inputs.shape[0]
    output = values[0] if values[0].size * length <= MAX_ELEMENTS and values[0].rank < 4 else row
    if length > 9 and (w.depth > 1 or values[0].size > 1000):
        return inputs
    body = region(w, [row, *values], [output, *values])
    step = f"lambda c, x: (lambda y, *c: (c, y))(*{body}(x, *c))"
    text = f"jax.tree.leaves(lax.scan({step}, {listed(values)}, {inputs}, reverse={w.chance(0.3)}))"
    return w.bind(text, [*values, replace(output, shape=(length, *output.shape))])[0]


def branch(w):
    values = carries(w)
    index = w.indices((), 2)
    branches = [region(w, values, values) for _ in range(w.choose(2, 2, 3))]
    return w.bind(f"lax.switch({index}, {listed(branches)}, *{listed(values)})", values)[0]


def call_twice(w):
    values = carries(w)
    function = region(w, values, values)
    w.write(f"{function} = jax.jit({function})")
    values = w.bind(f"{function}{listed(values)}", values)
    return w.bind(f"{function}{listed(values)}", values)[0]


PLAIN_STEPS = {
    elementwise: 12,
    view: 6,
    with_own_view: 3,
    update: 4,
    reduce: 3,
    normalise: 2,
    dot: 2,
    random_bits: 0.2,
    constant: 1,
    concatenate_or_pad: 1,
    dynamic_slice: 1,
    gather: 1,
    sort: 1,
    cumsum: 1,
    barrier: 1,
}
REGION_STEPS = {while_loop: 2, scan: 1, branch: 1, call_twice: 0.5}


def steps(w, count):
    weights = PLAIN_STEPS | (REGION_STEPS if w.depth <= MAX_DEPTH else {})
    return [step(w) for step in w.random.choices(list(weights), list(weights.values()), k=count)]


def generate(seed):
    w = Writer(seed)
    shapes = [w.shapes[0]] + [w.choose(*w.shapes) for _ in range(w.random.randint(1, 4))]
    parameters = [Value(w.fresh("a"), shape, w.choose(*w.types)) for shape in shapes]
    w.write(f"def main{listed(parameters)}:")
    w.depth = 1
    w.scope = list(parameters)
    made = steps(w, w.random.randint(8, 30))
    # A result that is like a parameter may take its memory.
    results = [w.find(like.shape, like.dtype) for like in parameters if w.chance(0.6)]
    results += [w.choose(*parameters), constant(w), made[-1]][: w.random.randint(0, 3)]
    # Whatever nothing else uses must count, or it would never reach the backend.
    words = [word for line in w.lines for word in re.findall(r"\w+", line)]
    results += [value for value in w.scope if words.count(value.name) == 1 and w.chance(0.85)]
    results.append(made[-1])
    w.random.shuffle(results)
    w.write(f"return {listed(results)}")
    donated = tuple(i for i in range(len(parameters)) if w.chance(0.5))
    return Program(PRELUDE + "\n".join(w.lines) + "\n", parameters, donated)
