import pytest

from inferproof.api.exchange import Ending
from inferproof.rules.context_window import cap_overshoot
from inferproof.rules.rule import Broken
from tests.support.exchanges import exchange


@pytest.mark.parametrize(("ending", "accused"), [(Ending.TIMEOUT, False), (Ending.BROKEN, True)])
def test_a_stream_that_the_client_gave_up_on_is_no_evidence(ending, accused):
    judgement = cap_overshoot.judge(exchange([], ending=ending), window=None, speaks=False)
    assert isinstance(judgement, Broken) is accused
