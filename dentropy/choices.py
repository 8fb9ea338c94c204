"""The named values of the options, apart from anything slow to import."""

WEIGHTS = ("adaptive", "optimized", "first-order", "uniform", "single")
TRANSFORMS = ("auto", "standardize", "none")
SEARCHES = ("auto", "exact", "nndescent")
NAN_POLICIES = ("raise", "omit")
