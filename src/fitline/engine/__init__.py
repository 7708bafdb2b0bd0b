"""The one loop: summarise each chunk and merge, on threads or on a Dask cluster."""
