"""Reductions by an index in any order."""

from torch import Tensor

from ._groups import Groups, in_python, written


@in_python
def _reduce(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None, reduce: str
) -> Tensor:
    groups = Groups.of(src, index, dim, out, size)
    folds = {"sum": groups.sum, "add": groups.sum, "mul": groups.product, "mean": groups.mean}
    if reduce in ("min", "max"):
        return written(out, groups.extreme(src, reduce == "max", out)[0])
    if reduce not in folds:
        raise ValueError(f"reduce is '{reduce}', but must be one of {', '.join(folds)}, min, max")
    return written(out, folds[reduce](src, out))


@in_python
def _extreme(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None, is_max: bool
) -> tuple[Tensor, Tensor]:
    values, positions = Groups.of(src, index, dim, out, size).extreme(src, is_max, out)
    return written(out, values), positions


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces `src` along `dim` into the places that `index` names. It starts from `out`, if given."""
    return _reduce(src, index, dim, out, dim_size, reduce)


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return _reduce(src, index, dim, out, dim_size, "mean")


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    return _extreme(src, index, dim, out, dim_size, False)


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    return _extreme(src, index, dim, out, dim_size, True)


scatter_add = scatter_sum
