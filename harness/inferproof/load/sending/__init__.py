"""One process's share of the load: sending the calls, timing them and reading the replies. Runs on gevent."""
