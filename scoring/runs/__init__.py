"""Planning a run, carrying it out here or on a cluster, and what follows from it."""
