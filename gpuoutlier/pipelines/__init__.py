"""One file or pair, from files to files, in tiles or Dask chunks where it is large."""
