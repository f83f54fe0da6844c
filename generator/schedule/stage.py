"""A stage: one pass over the data, which states what is written, when, and from which terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..ir.expressions import (
    FALSE,
    Axis,
    Expr,
    Folded,
    IdKey,
    Line,
    Load,
    Loop,
    OffsetKey,
    axes_of,
    names_read,
)
from ..ir.op import Op

SEARCHED = "segment_of__"  # Starts the name of a temporary that holds each term's segment.
COUNT, LENGTH, STORED, CARRIES = map(Folded, ("count", "length", "stored", "carries"))


@dataclass(frozen=True)
class EvenKey:
    """Stands for the key of a reduction that has none, and is no row reduce. Each group has all terms."""

    groups: tuple[str, ...]  # The target's other axes are columns.


@dataclass(frozen=True)
class TurnKey:
    """Each turn of a loop has the terms that its sort has found."""

    segment: str


@dataclass(frozen=True)
class Fold:
    reducer: str
    axis: str
    key: IdKey | OffsetKey | EvenKey | TurnKey | None  # A row reduce has none.
    counts: Expr  # Whether a term takes part.
    term: Expr
    sort: int | None = None  # Folds with the same number share one.

    @property
    def tags_position(self) -> bool:
        """A row's terms are not merged in order, so there even `last` must know where each stood."""
        return self.reducer.startswith("arg") or (self.reducer == "last" and not self.key)

    @property
    def segment(self) -> str | None:
        return self.key.segment if isinstance(self.key, IdKey | OffsetKey | TurnKey) else None

    @property
    def key_load(self) -> Load | None:
        match self.key:
            case IdKey(ids=Load() as ids):
                return ids
            case OffsetKey(offsets, segment):
                return Load(offsets, (Axis(segment),))
        return None

    @property
    def groups(self) -> tuple[str, ...]:
        """The axes of the target that tell which terms an element gets."""
        if isinstance(self.key, EvenKey):
            return self.key.groups
        axes = (*axes_of(self.key_load), self.segment) if self.key_load else (self.segment,)
        return tuple(dict.fromkeys(axis for axis in axes if axis and axis != self.axis))


@dataclass(frozen=True)
class Split:
    """An axis runs as two: `outer * divisor + inner`. A last, shorter stretch takes a pass of its own."""

    size: str
    divisor: int

    @property
    def outer(self) -> str:
        return f"{self.size}__OUTER"

    @property
    def inner(self) -> str:
        return f"{self.size}__INNER"


@dataclass(frozen=True)
class Stage:
    """One pass over `axes`. An audit has no target: `writes` is then the bound that `value` breaks, or -1."""

    name: str
    schedule: str
    text: str
    axes: tuple[str, ...]
    target: Load | None
    writes: Expr
    value: Expr
    fold: Fold | None = None
    skips_empty: Expr = FALSE  # Or TRUE, or the accumulate flag.
    updates: bool = False  # Whether the target's old contents may show, even without that flag.
    # A sum may have an `ordered` stage and `atomic` ones, of which a call runs one kind.
    route: str = "either"
    line: Line | None = None  # The line that it carries out, unless it only prepares for one or replaces it.
    split: Split | None = None
    absorbed: tuple[str, ...] = ()  # The temporaries that it works out for itself.
    loop: Loop | None = None  # The one whose turns it runs along.
    place: int = 0  # How many stages of its pass come before it; see turns.py.

    @property
    def is_atomic(self) -> bool:
        return self.schedule == "scatter_atomic"

    @property
    def has_kernels(self) -> bool:
        """The runtime does the others, which are the same for every formula."""
        return self.schedule not in ("search", "unique")

    @property
    def parts(self) -> tuple[Expr, ...]:
        """All that it evaluates, but for its key and its target."""
        return (self.writes, self.value, *((self.fold.counts, self.fold.term) if self.fold else ()))

    @property
    def names_read(self) -> set[str]:
        key = self.fold and self.fold.key_load
        indices = self.target.indices if self.target else ()
        return set().union(*map(names_read, (*self.parts, *indices, *([key] if key else []))))

    def changed(self, change: Callable[[Expr], Expr]) -> "Stage":
        """Applies `change` to each of its trees but the key."""
        fold = self.fold and replace(self.fold, counts=change(self.fold.counts), term=change(self.fold.term))
        target = self.target and change(self.target)
        assert target is None or isinstance(target, Load)
        return replace(self, target=target, writes=change(self.writes), value=change(self.value), fold=fold)


def sums_copies(op: Op, stage: Stage) -> bool:
    """Whether it writes a broadcast output. The runtime lays out the temporary that it sums."""
    tensor = op.tensors.get(stage.target.tensor) if stage.target else None
    return bool(tensor and "broadcast" in tensor.words)


def overwritten_with(op: Op, target: str) -> set[str]:
    """The target, and the inputs that may be the very same view."""
    names = op.may_overwrite(target) if target in op.outputs else ()
    return {
        target,
        *(n for n in names if any(s.dtypes[n].bits == s.dtypes[target].bits for s in op.signatures)),
    }
