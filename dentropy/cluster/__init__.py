"""The plans as Dask tasks, and what runs them."""
