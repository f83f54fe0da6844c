"""Finds the specs, and chooses the ops and dtypes to build."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .arguments import Tensor
from .dtypes import DType
from .errors import SpecError, UserError, choose_from
from .op import Op, check_spec
from .spec import read_spec
from .tree import IdKey, Index, Load, OffsetKey, Reduce, SegmentOf, walk

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Catalog:
    ops: dict[str, Op]
    files: tuple[Path, ...]
    notices: tuple[str, ...]


def read_catalog(folders: Sequence[Path]) -> Catalog:
    """The shipped specs, then those in `folders`, which replace shipped ops of the same name."""
    files = {folder: _spec_files(folder) for folder in dict.fromkeys([ROOT / "specs", *folders])}
    shipped = _read_ops(files[ROOT / "specs"])
    own = _read_ops([path for paths in list(files.values())[1:] for path in paths])
    notices = [
        f"{own[name].spec.file_name} replaces the shipped op '{name}'" for name in own if name in shipped
    ]
    for name, op in shipped.items():
        if op.spec.gradient_of in own:  # It is not the gradient of the user's op.
            shipped[name] = replace(op, spec=replace(op.spec, gradient_of=None))
    ops = dict(sorted((shipped | own).items()))
    for op in ops.values():
        _check_gradient(op, ops)
    paths = tuple(path for paths in files.values() for path in paths)
    return Catalog(ops, paths, tuple(notices))


def select_ops(catalog: Catalog, names: Sequence[str] | None, dtypes: Sequence[DType] | None) -> list[Op]:
    for name in names or ():
        if name not in catalog.ops:
            raise UserError(f"error: --ops: there is no op '{name}'. {choose_from(name, catalog.ops)}")
    chosen = []
    for op in (op for name, op in catalog.ops.items() if names is None or name in names):
        narrowed = _narrow(op, dtypes) if dtypes else op
        if narrowed.signatures:
            chosen.append(narrowed)
        elif names:
            raise UserError(f"error: --dtypes leaves '{op.name}' with no types. Add one that it takes.")
    if not chosen:
        raise UserError("error: no op is left to build. Widen --ops or --dtypes.")
    return chosen


def _spec_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"error: --specs: {folder} is not a folder")
    paths = sorted(folder.iterdir())
    return [p for p in paths if p.suffix.lower() in (".yaml", ".yml") and not p.name.startswith(".")]


def _read_ops(paths: Sequence[Path]) -> dict[str, Op]:
    ops: dict[str, Op] = {}
    errors = []
    public = set(re.findall(r"\bixs_(\w+)", (ROOT / "include/indexsmith.h").read_text(encoding="utf-8")))
    for path in paths:
        try:
            op = check_spec(read_spec(path))
            place = op.spec.places["op"]
            if op.name in ops:
                cause = f"'{op.name}' is also defined in {ops[op.name].spec.places['op'].file}"
                raise SpecError(place, cause, "Rename or remove one of the two.")
            for symbol in sorted(public & entry_points(op.name)):
                raise SpecError(place, f"ixs_{symbol} is part of the library's interface", "Rename the op.")
            for other in ops:
                for symbol in sorted(entry_points(other) & entry_points(op.name)):
                    raise SpecError(
                        place, f"ixs_{symbol} also belongs to '{other}'", "Rename one of the ops."
                    )
            ops[op.name] = op
        except SpecError as error:
            errors.append(str(error))
    if errors:
        raise UserError("\n".join(errors))
    return ops


def _check_gradient(op: Op, ops: dict[str, Op]) -> None:
    name = op.spec.gradient_of
    if name is None:
        return
    if name not in ops:
        raise SpecError(op.spec.places["gradient_of"], f"there is no op '{name}'", choose_from(name, ops))
    forward = ops[name].spec
    known = [*forward.args, *(f"grad_{tensor}" for tensor in forward.args_of(Tensor))]
    for arg in op.spec.args.values():
        if arg.name not in known:
            cause = f"'{arg.name}' is neither an argument of {name} nor the gradient of one"
            raise SpecError(arg.place, cause, choose_from(arg.name, known))


def entry_points(name: str) -> set[str]:
    return {name + suffix for suffix in ("", "_args", "_plan", "_can_implement", "_run")}


def _narrow(op: Op, dtypes: Sequence[DType]) -> Op:
    """Index types are narrowed only if one of them is listed, so `--dtypes f32` keeps them all."""
    indices = set()
    for node in (node for line in op.lines for node in walk(line.value)):
        match node:
            case Index(value=Load(tensor=name)) | SegmentOf(offsets=name):
                indices.add(op.tensors[name].type)
            case Reduce(key=OffsetKey(offsets=name) | IdKey(ids=Load(tensor=name))):
                indices.add(op.tensors[name].type)
    allowed = [
        [d for d in choices if d in dtypes] or (list(choices) if variable in indices else [])
        for variable, choices in op.spec.types.items()
    ]
    kept = [s for s in op.signatures if all(d in a for d, a in zip(s.variables, allowed, strict=True))]
    return replace(op, signatures=tuple(kept))
