"""One estimator as pure functions of rows: survey and clean, fit, search, tally, weigh.

Small input calls them in order (:mod:`.whole`); :mod:`dentropy.cluster` calls the same ones from Dask tasks.
"""
