import shutil

import pytest

from inferproof_base.errors import SetupError
from inferproof_reference.redis_server import find_redis, start_redis


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Gives the system's Redis and an empty PATH to fill."""
    real = shutil.which("redis-server")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return real, tmp_path


def test_a_fetched_redis_starts_and_is_fetched_once(programs):
    real, path = programs
    conda = path / "micromamba"
    conda.write_text(f'#!/bin/sh\n/bin/mkdir -p "$5/bin" && /bin/ln -s {real} "$5/bin/redis-server"\n')
    conda.chmod(0o755)
    with start_redis(path) as redis:
        assert redis.child.running
    conda.unlink()
    assert find_redis() == path / "cache/inferproof/redis/bin/redis-server"


def test_without_a_source_the_error_says_what_to_install(programs):
    with pytest.raises(SetupError, match=r"(?s)apt-get is not on PATH.*apt install redis-server"):
        find_redis()
