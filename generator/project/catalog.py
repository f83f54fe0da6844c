"""Finds the specs, and chooses the ops and dtypes to build."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..codegen.archs import cpu_arch_names
from ..derivatives.family import Family
from ..derivatives.ops import old_name
from ..errors import STRICT, Report, SpecError, UserError, choose_from
from ..frontend.checks import check_spec
from ..frontend.dtype_names import find_dtype, suggest_dtype
from ..frontend.spec import Spec, read_spec
from ..ir.arguments import Scalar, Tensor
from ..ir.dtypes import DType
from ..ir.index_flow import index_sources
from ..ir.op import Op
from ..ir.packed import PackedDType
from ..reference.gradients import check_gradient
from ..source_tree import ROOT
from .dtype_files import FOLDER, check_constants, dtype_in, dtypes_beside, read_dtypes, yaml_files


@dataclass(frozen=True)
class Catalog:
    ops: dict[str, Op]
    files: tuple[Path, ...]
    notices: tuple[str, ...]
    dtypes: dict[str, PackedDType]
    family: Family  # It also finds the derivatives that are not among `ops`.

    def ops_of(self, sources: Sequence[Path]) -> list[str]:
        return _defined_in(sources, self.ops)

    def dtypes_of(self, sources: Sequence[Path]) -> list[str]:
        return _defined_in(sources, {name: dtype.decoder for name, dtype in self.dtypes.items()})


def _defined_in(sources: Sequence[Path], ops: Mapping[str, Op]) -> list[str]:
    files = {path.resolve() for source in sources for path in _files_of(source)}
    return [name for name, op in ops.items() if Path(op.location("op").file).resolve() in files]


def read_catalog(
    sources: Sequence[Path], report: Report = STRICT, has_shipped_ops: bool = True, has_examples: bool = True
) -> Catalog:
    """The shipped ops and dtypes, then those of `sources`, which replace shipped ones of the same name."""
    shipped_files = yaml_files(ROOT / "specs") if has_shipped_ops else []
    shipped_dtype_files = yaml_files(ROOT / "specs" / FOLDER)
    paths = [path for source in sources for path in _files_of(source)]
    paths += [path for source in sources if source.is_file() for path in dtypes_beside(source)]
    given = {path.resolve(): path for path in paths}
    new = [path for resolved, path in given.items() if resolved not in (*shipped_files, *shipped_dtype_files)]
    own_dtype_files = [path for path in new if dtype_in(path) is not None]
    own_files = [path for path in new if path not in own_dtype_files]

    before = len(report)
    known, own_dtypes = read_dtypes(shipped_dtype_files, report), read_dtypes(own_dtype_files, report)
    replaced = {
        name: replace(own_dtypes[name], number=known[name].number) for name in own_dtypes if name in known
    }
    dtypes = known | own_dtypes | replaced
    check_constants(dtypes, report)
    if len(report) > before:  # Each use of such a dtype would be an error too.
        report.raise_any()
    shipped, own = (_read_ops(each, dtypes, report, has_examples) for each in (shipped_files, own_files))
    notices = [f"{own[name].file_name} replaces the shipped op '{name}'" for name in own if name in shipped]
    notices += [f"{d.decoder.file_name} replaces the shipped dtype '{name}'" for name, d in replaced.items()]
    has_all_ops = has_shipped_ops and len(shipped) + len(own) == len(shipped_files) + len(own_files)
    family = Family()
    family.add(shipped, report)
    family.add(own, report)
    for op in family.ops.values():
        if has_all_ops or op.gradient_of in family.ops:
            _check_gradient(op, family.ops, report)
    family.link(report)
    _check_symbols(family.ops, report)
    for op in (family.ops[name] for name in own if name in family.ops and len(report) == before):
        with report.part():
            _hold_against_derivative(op, family)
    files = (*shipped_files, *shipped_dtype_files, *new)
    return Catalog(dict(sorted(family.ops.items())), files, tuple(notices), dtypes, family)


def _hold_against_derivative(op: Op, family: Family) -> None:
    forward = family.ops.get(op.gradient_of or "")
    if forward and not op.is_derived and (derived := family.derived_twin(op)):
        check_gradient(forward, op, derived)


def select_ops(
    catalog: Catalog, names: Sequence[str] | None, dtype_names: Sequence[str] | None, order: int = 1
) -> list[Op]:
    """Each op brings its derivatives up to that order, except a gradient op that has a spec of its own."""
    dtypes, family = [_dtype(catalog, word) for word in dtype_names or ()], catalog.family
    ops = {name: op for name, op in catalog.ops.items() if names is None and name not in family.derived_from}
    for name in names or ():
        if not (op := family.find(name)):
            raise UserError(f"error: --ops: there is no op '{name}'. {choose_from(name, catalog.ops)}")
        ops[name] = op
    ops |= {name: catalog.ops[name] for name, own in family.derived_from.items() if order and own in ops}
    for op in list(ops.values()) if order > 1 else ():
        name = f"{op.name}_{'backward' if op.gradient_of else 'jvp'}"
        if not (op.gradient_of and family.gradients_of(op.name)) and (derivative := family.find(name)):
            ops[name] = derivative
    chosen = []
    for name, op in sorted(ops.items()):
        narrowed = _narrow(op, dtypes) if dtypes else op
        if narrowed.signatures:
            chosen.append(narrowed)
        elif names and name in names and name not in family.derived_from:
            raise UserError(f"error: --dtypes leaves '{op.name}' with no types. Add one that it takes.")
    if not chosen:
        raise UserError("error: no op is left to build. Widen --ops or --dtypes.")
    return chosen


def _dtype(catalog: Catalog, word: str) -> DType:
    if dtype := find_dtype(word, catalog.dtypes):
        return dtype
    raise UserError(f"error: --dtypes: there is no dtype '{word}'. {suggest_dtype(word, catalog.dtypes)}")


def _files_of(source: Path) -> list[Path]:
    """`source` is a spec, a dtype, or a folder of them."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise UserError(f"error: {source} is neither a spec nor a folder of specs")
    return [
        *yaml_files(source),
        *(path for path in yaml_files(source / FOLDER) if dtype_in(path) is not None),
    ]


def _read_ops(
    paths: Sequence[Path], dtypes: Mapping[str, DType], report: Report, has_examples: bool
) -> dict[str, Op | Spec]:
    """A gradient spec with no formula stays a spec."""
    ops: dict[str, Op | Spec] = {}
    files: dict[str, Path] = {}
    for path in paths:
        with report.part():
            spec = read_spec(path, report, dtypes, has_examples)
            op = check_spec(spec, report) if spec.formula else None if spec.damaged else spec
            if spec.name and files.setdefault(spec.name, path) != path:
                cause = f"'{spec.name}' is also defined in {files[spec.name]}"
                raise SpecError(spec.location("op"), cause, "Rename or remove one of the two.")
            if op and spec.name:
                ops[op.name] = op
    return ops


def _check_symbols(ops: dict[str, Op], report: Report) -> None:
    headers = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("include/**/*.h"))
    owners = dict.fromkeys(re.findall(r"\bixs_(\w+)", headers), "the library's interface")
    any_arch = "|".join([*cpu_arch_names(), r"sm\d+"])
    for op in sorted(ops.values(), key=lambda op: len(op.name)):  # A cell's name is longer than its op's.
        names = [op.name + suffix for suffix in ("", "_args", "_plan", "_can_implement", "_run")]
        cells = ["_".join(filter(None, (op.name, signature.name, "<arch>"))) for signature in op.signatures]
        as_cell = re.sub(f"_({any_arch})$", "_<arch>", op.name)
        if taken := next((name for name in (*names, as_cell, *cells) if name in owners), None):
            cause = f"ixs_{taken} also belongs to {owners[taken]}"
            report.add(SpecError(op.location("op"), cause, "Rename the op."))
        owners |= dict.fromkeys([*names, *cells], f"the op '{op.name}'")


def _check_gradient(op: Op, ops: dict[str, Op], report: Report) -> None:
    name = op.gradient_of
    if name is None:
        return
    if name not in ops:
        report.add(SpecError(op.location("gradient_of"), f"there is no op '{name}'", choose_from(name, ops)))
        return
    forward = ops[name]
    olds = list(map(old_name, forward.inouts))
    gradients = [*op.pairs, *(f"grad_{tensor}" for tensor in (*forward.args_of(Tensor), *olds))]
    known = [*forward.args, *olds, *gradients]
    for arg in op.args.values():
        if arg.name not in known:
            cause = f"'{arg.name}' is neither an argument of {name} nor the gradient of one"
            report.add(SpecError(arg.location, cause, choose_from(arg.name, known)))
        own = forward.args.get(arg.name)
        if op.is_derived and isinstance(arg, Scalar) and own and own != arg:
            report.add(
                SpecError(arg.location, f"'{arg.name}' differs in {name}", f"Write '{arg.name}: {own}'.")
            )
    if not set(op.outputs).intersection(gradients):
        cause = f"'{op.name}' writes the gradient of no argument of {name}"
        report.add(SpecError(op.location("gradient_of"), cause, "Name the output for its tensor x grad_x."))


def _narrow(op: Op, dtypes: Sequence[DType]) -> Op:
    """Index types are narrowed only if one of them is listed, so `--dtypes f32` keeps them all."""
    names = index_sources(op.lines) | op.offsets
    typed = [arg for arg in op.args.values() if isinstance(arg, Tensor | Scalar) and arg.name in names]
    indices = {arg.type for arg in typed if not any(d.is_float for d in op.dtypes_of(arg.type))}
    allowed = [
        [d for d in choices if d in dtypes] or (list(choices) if variable in indices else [])
        for variable, choices in op.types.items()
    ]
    kept = [s for s in op.signatures if all(d in a for d, a in zip(s.variables, allowed, strict=True))]
    return replace(op, signatures=tuple(kept))
