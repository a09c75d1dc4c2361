"""inferproof's load test as a locustfile: `locust -f locustfile.py`. See docs/load.md."""

from inferproof.load.swarm.hooks import LlmUser, install

__all__ = ["LlmUser"]

install()
