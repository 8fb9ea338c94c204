"""Each measure as a signed sum of entropies over opened sources."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from dentropy.checks import check_shape
from dentropy.columns import Selection
from dentropy.errors import DataError, OptionError
from dentropy.options import Options
from dentropy.pipeline.request import Request, Shape, Term
from dentropy.sources import Source, open_source
from dentropy.sources.joined import side_by_side

Question = tuple[Request, list[Source]]

_OPTION_NAMES = {field.name for field in fields(Options)}


def entropy(data: Any, *, columns: Selection = None, **options: Any) -> Question:
    checked, source = _checked(options), open_source(data, columns)
    name = "Shannon entropy" if checked.alpha == 1 else "Rényi entropy"
    return _question(name, [Term("H", _span(source))], [source], checked)


def tsallis_entropy(data: Any, **options: Any) -> Question:
    if options.get("base") is not None:
        raise OptionError("the Tsallis entropy is not a logarithm, so it has no base: leave base out")
    return entropy(data, **options)


def cross_entropy(p: Any, q: Any, *, columns: Selection = None, **options: Any) -> Question:
    checked, sources = _shannon_only("cross-entropy", options), _open_pair(p, q, columns)
    return _question("cross-entropy", [Term("H(p, q)", _span(sources[0]), side=1)], sources, checked)


def kl_divergence(p: Any, q: Any, *, columns: Selection = None, **options: Any) -> Question:
    checked, sources = _shannon_only("KL divergence", options), _open_pair(p, q, columns)
    every = _span(sources[0])
    return _question(
        "KL divergence", [Term("H(p, q)", every, side=1), Term("H(p)", every, -1)], sources, checked
    )


def mutual_information(
    x: Any,
    y: Any = None,
    *,
    given: Any = None,
    columns: Selection = None,
    y_columns: Selection = None,
    **options: Any,
) -> Question:
    checked = _shannon_only("mutual information", options)
    if y is not None:
        named = {"x": open_source(x, columns), "y": open_source(y, y_columns)}
        named |= {} if given is None else {"given": open_source(given)}
        source, widths = side_by_side(named), [len(each.columns) for each in named.values()]
    elif columns is None or y_columns is None:
        raise OptionError(
            "mutual information needs a second sample y, or both columns and y_columns of one source"
        )
    else:
        groups = [_as_list(group) for group in (columns, y_columns, given) if group is not None]
        widths = list(map(len, groups))
        if not all(widths[:2]):
            raise OptionError("columns and y_columns must each select at least one column")
        if both := [column for column in groups[0] if column in groups[1]]:
            raise OptionError(
                f"column {both[0]!r} is in both columns and y_columns, so the mutual information is "
                "infinite: leave it out of one"
            )
        source = open_source(x, [column for group in groups for column in group])
    every = _span(source)
    xs, ys, zs = every[: widths[0]], every[widths[0] : sum(widths[:2])], every[sum(widths[:2]) :]
    z = ", given" if zs else ""
    terms = [Term(f"H(x, y{z})", every, -1), Term(f"H(x{z})", xs + zs), Term(f"H(y{z})", ys + zs)]
    if zs:
        return _question(
            "conditional mutual information", [*terms, Term("H(given)", zs, -1)], [source], checked
        )
    return _question("mutual information", terms, [source], checked)


def total_correlation(data: Any, *, columns: Selection = None, **options: Any) -> Question:
    checked, source = _shannon_only("total correlation", options), open_source(data, columns)
    if len(source.columns) < 2:
        raise DataError("total correlation needs at least two columns, and the data has one")
    marginals = [Term(f"H({name})", (j,)) for j, name in enumerate(source.columns.names)]
    return _question("total correlation", [Term("H(all)", _span(source), -1), *marginals], [source], checked)


def _checked(options: dict[str, Any]) -> Options:
    if unknown := sorted(options.keys() - _OPTION_NAMES):
        raise OptionError(f"{unknown[0]} is not an option of this measure")
    return Options(**options)


def _shannon_only(measure: str, options: dict[str, Any]) -> Options:
    checked = _checked(options)
    if checked.alpha != 1:
        raise OptionError(f"{measure} is Shannon's, with alpha=1: leave alpha out")
    return checked


def _span(source: Source) -> tuple[int, ...]:
    return tuple(range(len(source.columns)))


def _as_list(selection: Any) -> list[Any]:
    return (
        list(selection) if hasattr(selection, "__iter__") and not isinstance(selection, str) else [selection]
    )


def _open_pair(p: Any, q: Any, columns: Selection) -> list[Source]:
    columns = None if columns is None else _as_list(columns)
    first, second = open_source(p, columns), open_source(q, columns)
    names, others = first.columns.names, second.columns.names
    if len(names) != len(others):
        raise DataError(
            f"p has {len(names)} columns and q has {len(others)}: select the same ones with columns="
        )
    if names != others and set(names) == set(others):
        second = open_source(q, names)
    return [first, second]


def _question(measure: str, terms: Sequence[Term], sources: list[Source], options: Options) -> Question:
    for source in sources:
        check_shape(source.n_rows, source.columns, options.textbook)
        options.limits(source.columns)
    shapes = tuple(Shape(s.label, s.n_rows, s.columns, s.missing_note, s.law) for s in sources)
    return Request(measure, tuple(terms), shapes, options), sources
