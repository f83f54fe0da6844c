"""Holds derived ops against finite differences in f64. The Python reference evaluates both."""

import math
import random
import re

import yaml

from builds import write_spec
from generator.derivatives.family import Family
from generator.derivatives.ops import has_effect, real_inputs, real_outputs
from generator.errors import STRICT
from generator.frontend.checks import check_spec
from generator.frontend.spec import read_spec
from generator.ir.arguments import Scalar, Tensor
from generator.ir.dtypes import F64
from generator.ir.printer import print_spec
from generator.reference.evaluate import Array, Call, Evaluator
from generator.reference.roles import find_roles
from generator.reference.sizes import divisor_of, extent_of, shape_of, with_derived

STEP = 2.0**-20


def family_in_f64(op, folder):
    """The op with f64 for each of its floats, and a gradient for each input that can have one; or None."""
    text = print_spec(op, ["examples", "differentiable", "gradient_of"])
    spec = yaml.safe_load(re.sub(r"\b(b?f16|f32|f8e\dm\d)\b", "f64", text))
    if "types" in spec:
        spec["types"] = {name: "f64" if "f64" in own else own[0] for name, own in spec["types"].items()}

    def read():
        return check_spec(
            read_spec(write_spec(folder, yaml.safe_dump(spec, sort_keys=False)), has_examples=False)
        )

    wide = read()
    spec["differentiable"] = [name for name in real_inputs(wide) if has_effect(wide, name)]
    if not spec["differentiable"]:
        return None
    family = Family()
    family.add({op.name: read()}, STRICT)
    family.link(STRICT)
    return family


def draw_call(op, rng):
    (signature,) = op.signatures
    roles, arrays = find_roles(op), {}
    counts = {size: rng.randint(3, 5) if size in roles.terms else rng.randint(2, 3) for size in op.sizes}
    sizes = with_derived(op, {size: (count + divisor_of(op, size) - 1,) for size, count in counts.items()})
    for name, arg in op.args.items():
        if not isinstance(arg, Tensor | Scalar):
            continue
        dtype, role = signature.dtypes[name], roles.of[name]
        shape = shape_of(getattr(arg, "dims", ()), sizes)
        if "broadcast" in getattr(arg, "words", ()) and not arg.is_written:
            shape = tuple(rng.choice([1, extent]) for extent in shape)
        bound = extent_of(role.bound, sizes) if role.bound else 3
        values = [
            rng.uniform(0.3, 1.5) * rng.choice([1, 1, 1, -1])
            if dtype.is_float
            else rng.choice([-1, bound, *range(bound), *range(bound)])
            % (2 if dtype.name == "bool" else 1 << 64)
            for _ in range(math.prod(shape))
        ]
        bits = list(map(dtype.encode, values))
        arrays[name] = Array(shape, tuple(sorted(bits, key=dtype.decode) if name in op.offsets else bits))
    return Call("drawn", signature, sizes, arrays, wrap_negative=rng.random() < 0.3)


def reals(bits):
    return list(map(F64.decode, bits))


def array_of(shape, values):
    return Array(shape, tuple(map(F64.encode, values)))


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def run_derivative(derived, op, call, given):
    """`given` has the derivatives that it reads, and it gives those that it writes, by the op's own names."""
    old = call.arrays
    own = old | {name: Array(old[name].shape, bits) for name, bits in Evaluator(op)(call).items()}
    own |= {f"old_{name}": old[name] for name in op.outputs}
    arrays = {name: own[name] for name in derived.args if name in own}
    for name, owner in derived.pairs.items():
        zeros = [0] * len(old[owner].bits)
        arrays[name] = array_of(
            old[owner].shape, zeros if name in derived.outputs else given.get(owner, zeros)
        )
    sizes = with_derived(derived, {size: call.sizes.get(size, (1,)) for size in derived.sizes})
    (signature,) = derived.signatures
    results = Evaluator(derived)(Call("derived", signature, sizes, arrays, call.wrap_negative))
    return {derived.pairs[name]: reals(bits) for name, bits in results.items()}


def count_slopes(family, name, rounds=3):
    """Checks the op's gradient and its tangent along random directions. Gives how many were not 0."""
    op, backward, jvp = family.find(name, 1), family.find(f"{name}_backward"), family.find(f"{name}_jvp")
    rng, evaluate, count = random.Random(name), Evaluator(op), 0
    for _ in range(rounds):
        call = draw_call(op, rng)
        seeds = {y: [rng.uniform(-1, 1) for _ in call.arrays[y].bits] for y in real_outputs(op)}
        gradients = run_derivative(backward, op, call, seeds)
        for x in op.differentiable:
            direction = [rng.uniform(-1, 1) for _ in call.arrays[x].bits]
            losses = []
            for step in (-STEP, 0, STEP):
                moved = (a + step * b for a, b in zip(reals(call.arrays[x].bits), direction, strict=True))
                arrays = call.arrays | {x: array_of(call.arrays[x].shape, moved)}
                results = evaluate(Call("moved", call.signature, call.sizes, arrays, call.wrap_negative))
                losses.append(sum(dot(seeds[y], reals(results[y])) for y in seeds))
            slope = (losses[2] - losses[0]) / (2 * STEP)
            allowed = 1e-6 * (1 + abs(slope) + abs(losses[1]))
            is_smooth = abs(losses[0] - 2 * losses[1] + losses[2]) / STEP <= 100 * allowed < math.inf
            tangents = run_derivative(jvp, op, call, {x: direction})
            by_tangents = sum(dot(seeds[y], tangents[y]) for y in seeds)
            for found in (dot(gradients[x], direction), by_tangents):
                # A value such as sqrt(0) has no slope, though the loss may not move with it.
                if is_smooth and not math.isnan(found):
                    assert abs(found - slope) <= allowed, (
                        f"{x}: {found} against {slope} in\n{print_spec(backward)}"
                    )
                    count += slope != 0
    return count
