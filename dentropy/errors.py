"""Errors whose message is the whole story: the cause, the place and the remedy."""


class DentropyError(Exception):
    """Base of the errors that dentropy raises on purpose."""


class OptionError(DentropyError, ValueError):
    """An option has a value that cannot be used."""


class DataError(DentropyError, ValueError):
    """The data cannot be read, or has no entropy to estimate. Trying again will not help."""


class SourceNotFoundError(DentropyError, FileNotFoundError):
    """Nothing is stored at the given path or URL."""


class MissingExtraError(DentropyError, ImportError):
    """A feature needs an optional dependency that is not installed."""


class ClusterError(DentropyError, RuntimeError):
    """The cluster cannot run the job."""
