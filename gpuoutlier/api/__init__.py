"""The public functions: they check their input, choose a device and answer in kind."""
