"""The public measures. Each states its question, and one driver answers them all."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dentropy import choices, questions
from dentropy.cluster import driver
from dentropy.columns import Selection
from dentropy.progress import Progress
from dentropy.result import Result, as_tsallis
from dentropy.sources import counting_on

if TYPE_CHECKING:
    from dentropy.cluster.projection import Projection

Location = str | os.PathLike[str]


def entropy(
    data: Any,
    alpha: float = 1.0,
    *,
    weights: str | Sequence[float] = "adaptive",
    k: int | None = None,
    c0: float | None = None,
    transform: str = "auto",
    bounds: Any = None,
    search: str = "auto",
    shard_rows: int | None = None,
    tol: float | None = None,
    columns: Selection = None,
    nan_policy: str = "raise",
    base: float | None = None,
    client: Any = None,
    rng: Any = None,
    checkpoint: Location | None = None,
    progress: Progress = None,
) -> Result:
    """Estimate the Rényi entropy log(∫f^α) / (1 - α), or Shannon's -∫f log f at α = 1.

    Parameters
    ----------
    data : array, table, path or URL, shape (n, d) or (n,)
        Rows are samples. NumPy, Zarr, Dask, pandas and xarray objects, or a Zarr, .npy, Parquet,
        CSV or JSON file.
    alpha : float
        The order, above 0.
    weights : {"adaptive", "optimized", "first-order", "uniform", "single"} or sequence
        How the estimates at each neighbour rank are combined; or the weights for k = 1, 2, ...
    k : int, optional
        The largest rank: 32 where n allows. ``"single"`` uses this rank alone, by default 1.
    c0 : float, optional
        The constant of the ``"optimized"`` programme; by default chosen from the data.
    transform : {"auto", "standardize", "none"}
        The invertible map applied before the search. ``"auto"`` fits one towards a normal law.
    bounds : pair, sequence of pairs or mapping, optional
        Known (low, high) limits: for all columns, for each, or by column. None leaves a side open.
    search : {"auto", "exact", "nndescent"}
        The exact tree, or pynndescent with an exact audit; by default the faster.
    shard_rows : int, optional
        The most rows searched together. The default depends on d alone.
    tol : float, optional
        Query only enough rows that three standard errors of that sampling stay within this many
        nats. Their neighbours are exact and among all rows. 0 queries every row.
    columns : name, number or sequence of them, optional
        The columns to use.
    nan_policy : {"raise", "omit"}
        Whether rows with missing or infinite values are refused, or dropped and counted.
    base : float, optional
        The logarithm's base: 2 for bits. By default nats.
    client : distributed.Client, address or scheduler file, optional
        Where to run. By default the ambient client, else local threads.
    rng : int or numpy.random.Generator, optional
        The seed. The default is fixed, so a call repeats exactly.
    checkpoint : path or URL, optional
        A folder in which a job of several shards saves finished searches, to resume if killed.
    progress : bool or callable, optional
        Whether long work reports on stderr; by default only on a terminal. A callable is given
        ``(stage, done, total)``.

    Returns
    -------
    Result

    Raises
    ------
    ValueError
        If an option is wrong, or the data has no entropy to estimate. The message says why.

    Notes
    -----
    ``weights="single", transform="none"`` is the textbook estimator of Leonenko, Pronzato and
    Savani (2008), and takes the rows as they are. The weights follow Sricharan and Hero,
    "Weighted k-NN graphs for entropy estimation in high dimensions".

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal((2000, 3))
    >>> low, high = entropy(x).confidence_interval(0.95)
    >>> low < 4.257 < high
    True
    """
    return _answer(
        questions.entropy,
        data,
        alpha=alpha,
        weights=weights,
        k=k,
        c0=c0,
        transform=transform,
        bounds=bounds,
        search=search,
        shard_rows=shard_rows,
        tol=tol,
        columns=columns,
        nan_policy=nan_policy,
        base=base,
        client=client,
        rng=rng,
        checkpoint=checkpoint,
        progress=progress,
    )


def tsallis_entropy(data: Any, alpha: float = 1.0, **options: Any) -> Result:
    """Estimate the Tsallis entropy (1 - ∫f^α) / (α - 1). Options are those of :func:`entropy`, but ``base``.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal(5000)
    >>> round(tsallis_entropy(x, alpha=2).value, 1)
    0.7
    """
    return as_tsallis(_answer(questions.tsallis_entropy, data, alpha=alpha, **options))


def cross_entropy(p: Any, q: Any, **options: Any) -> Result:
    """Estimate -∫p log q from samples of two laws, shapes (n, d) and (m, d).

    Options are those of :func:`entropy`; ``columns`` selects in both samples.

    Examples
    --------
    >>> import numpy as np
    >>> p, q = np.random.default_rng(0).standard_normal((2, 5000))
    >>> round(cross_entropy(p, 2 * q).value, 1)
    1.7
    """
    return _answer(questions.cross_entropy, p, q, **options)


def kl_divergence(p: Any, q: Any, **options: Any) -> Result:
    """Estimate ∫p log(p / q) from samples of two laws, shapes (n, d) and (m, d).

    Options are those of :func:`entropy`; ``columns`` selects in both samples. An estimate near zero
    may be negative.

    Examples
    --------
    >>> import numpy as np
    >>> p, q = np.random.default_rng(0).standard_normal((2, 5000))
    >>> round(kl_divergence(p + 1, q).value, 1)
    0.5
    """
    return _answer(questions.kl_divergence, p, q, **options)


def mutual_information(x: Any, y: Any = None, *, given: Any = None, **options: Any) -> Result:
    """Estimate I(x; y), or I(x; y | given), from rows that are paired.

    Parameters
    ----------
    x, y, given : array, table, path or URL, each of n rows
        Or leave ``y`` out, and choose all three from the one source ``x``: then ``columns``,
        ``y_columns`` and ``given`` are names or numbers of its columns.
    **options
        Those of :func:`entropy`. ``columns`` selects in ``x`` and ``y_columns`` in ``y``.

    Examples
    --------
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 5000))
    >>> round(mutual_information(x, 2 * x + noise).value, 1)
    0.8
    >>> table = {"a": x, "b": 2 * x + noise}
    >>> round(mutual_information(table, columns="a", y_columns="b").value, 1)
    0.8
    """
    return _answer(questions.mutual_information, x, y, given=given, **options)


def total_correlation(data: Any, **options: Any) -> Result:
    """Estimate the sum of the columns' entropies less their joint entropy.

    Options are those of :func:`entropy`.

    Examples
    --------
    >>> import numpy as np
    >>> walk = np.random.default_rng(0).standard_normal((5000, 3)).cumsum(axis=1)
    >>> round(total_correlation(walk).value, 1)
    0.9
    """
    return _answer(questions.total_correlation, data, **options)


def local_entropy(
    data: Any,
    *,
    output: Location | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: Progress = None,
    **options: Any,
) -> Any:
    """Estimate each row's surprisal -log f(row), which is large for outliers.

    The values come from the largest rank, the least noisy, shifted by the weights' correction so that
    their mean over the searched rows is the Shannon entropy.

    Parameters
    ----------
    data : array, table, path or URL, shape (n, d) or (n,)
    output : path or URL, optional
        Where to write the values as a Zarr array. Needed past 50 million rows.
    overwrite : bool
        Whether a Zarr store at ``output`` may be replaced.
    client, progress, **options
        Those of :func:`entropy`, but ``tol`` and ``checkpoint``.

    Returns
    -------
    numpy.ndarray or zarr.Array, shape (n,)
        In the input's order; NaN for omitted rows. The Zarr array at ``output`` if that is given.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal((2000, 3))
    >>> x[17] = 6
    >>> int(local_entropy(x).argmax())
    17
    """
    from dentropy.cluster.local_plan import run_local

    with counting_on(client, data):
        request, (source,) = questions.entropy(data, **options)
    location = data if isinstance(data, str | os.PathLike) else None
    request = dataclasses.replace(request, local=True)
    return run_local(request, source, location, output, overwrite, client, progress)


def dry_run(*samples: Any, measure: str = "entropy", client: Any = None, **options: Any) -> Projection:
    """Project a job's plan, memory, spill and time from the data's shape, without reading its rows.

    ``samples`` and ``options`` are what the function for ``measure`` would be given.

    Examples
    --------
    >>> import dask.array as da
    >>> dry_run(da.zeros((100_000_000, 6))).shards
    100
    """
    from dentropy.cluster.projection import project_on
    from dentropy.cluster.runner import Runner

    choices.check_samples(measure, len(samples))
    ask = getattr(questions, choices.MEASURES[measure])
    options = {name: options[name] for name in options.keys() - {"checkpoint", "progress"}}
    with counting_on(client, *samples, options.get("given")):
        question = ask(*samples, **options)
    with Runner(client) as runner:
        return project_on(runner, *question)


def _answer(
    ask: Callable[..., questions.Question],
    *samples: Any,
    client: Any = None,
    checkpoint: Location | None = None,
    progress: Progress = None,
    **options: Any,
) -> Result:
    with counting_on(client, *samples, options.get("given")):
        question = ask(*samples, **options)
    return driver.run(*question, client, checkpoint, progress)
