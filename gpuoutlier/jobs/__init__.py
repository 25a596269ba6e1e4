"""Work that is larger than memory, spread over many files, or sent to a cluster."""
