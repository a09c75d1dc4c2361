from inferproof.checks.areas.text_sizes import sizes_of_fixed_texts
from inferproof.checks.probe import Probe
from inferproof.job import Job
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import defect, start_planted


def sizes(pipeline, recount):
    @defect.usage("usage.real-counts")
    def recounted(usage, call):
        """Counts the prompt in another way."""
        usage["prompt_tokens"] = recount(usage["prompt_tokens"])

    with (
        start_planted(pipeline.profile, pipeline.env, defects=[recounted]) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env)) as job,
    ):
        sizes_of_fixed_texts.body(Probe(job))
    return [text.tokens for text in job.report.texts]


def test_a_template_cancels_out_a_dearer_tokenizer_shows_and_a_constant_gives_nothing(pipeline):
    plain = sizes(pipeline, lambda count: count)
    assert len(plain) == 5
    assert sizes(pipeline, lambda count: count + 500) == plain
    assert sizes(pipeline, lambda count: count * 2) == [count * 2 for count in plain]
    assert sizes(pipeline, lambda count: 7) == []
