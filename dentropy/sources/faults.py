"""Failed reads and writes: which to try again, and how to report the rest in one line."""

import gzip
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from dentropy.errors import DataError, DentropyError, SourceNotFoundError
from dentropy.sources.locations import is_url, without_secrets

DAMAGE = "(?i)corrupt|thrift|checksum|decompress|invalid data stream"
RETRY_SECONDS = (0.1, 0.5, 2.0, 5.0)
NETWORK_PACKAGES = ("aiohttp", "aiobotocore", "botocore")
LASTING_ERRORS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)

T = TypeVar("T")


def is_access_error(error: Exception) -> bool:
    """Whether the bytes failed to arrive, as opposed to arriving and making no sense."""
    if isinstance(error, OSError):
        # Arrow and the decompressors report damaged data as OSError too.
        return not isinstance(error, gzip.BadGzipFile) and not re.search(DAMAGE, str(error))
    return type(error).__module__.partition(".")[0] in NETWORK_PACKAGES


def _is_lasting(error: Exception) -> bool:
    refused = getattr(error, "status", None) in (401, 403)
    return (
        refused
        or isinstance(error, LASTING_ERRORS)
        or bool(re.search("Credentials|Validation", type(error).__name__))
    )


def retrying(read: Callable[[], T]) -> T:
    """The result of ``read()``, which is tried again after errors that may pass."""
    for seconds in RETRY_SECONDS:
        try:
            return read()
        except Exception as error:
            if _is_lasting(error) or not is_access_error(error):
                raise
        time.sleep(seconds)
    return read()


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn a library's error into one line that names ``what``. The cause may hold secrets, so it is cut."""
    try:
        yield
    except (DentropyError, MemoryError):
        raise
    except FileNotFoundError:
        denied = ", or it cannot be reached, or access is denied" if "http" in what and is_url(what) else ""
        raise SourceNotFoundError(f"there is nothing at {what}{denied}") from None
    except Exception as error:
        cause = without_secrets(" ".join(str(error).split())) or type(error).__name__
        if is_access_error(error):
            raise OSError(f"cannot read {what}: {cause}") from None
        raise DataError(f"{what} is corrupt or not in the expected format: {cause}") from None


@contextmanager
def writing(what: str) -> Iterator[None]:
    """``reading``, for a target."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DentropyError) or not is_access_error(error):
            raise
        raise OSError(without_secrets(f"cannot write {what}: {error}")) from None
