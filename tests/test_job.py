import pytest

from inferproof.job import Job
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import UnreachableError
from inferproof_base.progress import Progress
from tests.support.scripted_endpoint import scripted_endpoint

KEY = "sk-echoed-by-the-server"


def test_an_echoed_key_is_masked_in_progress_and_in_an_error():
    shown, progress = [], Progress()
    progress.status = progress.note = shown.append
    with scripted_endpoint(status=401) as endpoint:
        target = Target(Profile(base_url=endpoint.url), {"INFERPROOF_API_KEY": KEY})
        with pytest.raises(UnreachableError, match=r"Bearer \*+\n"), Job(target, progress=progress) as job:
            job.progress.status(KEY)
            job.progress.note(KEY)
            _ = job.preflight
    assert shown[:2] == ["*" * len(KEY)] * 2
