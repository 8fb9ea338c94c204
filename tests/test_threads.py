import subprocess
import sys


def test_every_blas_is_held_to_one_thread_whatever_was_imported_first():
    script = """
from threadpoolctl import threadpool_info
from dentropy.threads import serial_blas
with serial_blas():
    pass
import scipy.linalg
with serial_blas():
    print(*(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))
"""
    assert set(subprocess.check_output([sys.executable, "-c", script], text=True).split()) == {"1"}
