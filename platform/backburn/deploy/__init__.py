"""What a server needs of its machine: the data folder, keys, settings and the private Postgres."""
