"""A fit's draws and densities for one observation, or for the test pairs."""

from collections import Counter

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import Fitted, Inputs, stacked
from sbibench.io.storage import Record, Status
from sbibench.method import JointModel
from sbibench.plugins.external import Question
from sbibench.progress import progress
from sbibench.runner.jobs import Draws, Pairs
from sbibench.runner.steps import Context
from sbibench.runner.steps.fit import fitted_of, machine, questions_of, trained


def run(job: Draws, context: Context) -> Record:
    questions, costs = questions_of(job, context), Counter[str]()
    if isinstance(job.fit.data, Pairs):
        fits = [
            trained(job.fit, context, f"pair {number}", question.x_o, [question])
            for number, question in enumerate(progress(questions, "training"))
        ]
    else:
        fits = [fitted_of(job.fit, context)] * len(questions)
        costs.subtract(fits[0].costs)  # those stand with the fit
    generator = fits[0].problem.rng.bit_generator
    state = generator.state
    try:
        inputs = _answered(job, context, list(zip(fits, questions, strict=True)))
    except (InferenceError, InputError) as refusal:
        return Record.without_result(Status.FAILED, f"draws: {refusal}")
    finally:
        generator.state = state  # or the next draws of this process would depend on these
    for fitted in fits if isinstance(job.fit.data, Pairs) else fits[:1]:
        costs.update(fitted.costs)
    facts = {
        "notes": inputs.notes,
        "costs": costs,
        "is_joint": isinstance(fitted.infer, JointModel),
    }
    return Record(inputs.values, facts | inputs.facts | machine(fitted.problem.device))


def _answered(job: Draws, context: Context, asked: list[tuple[Fitted, Question]]) -> Inputs:
    if isinstance(job.data, Pairs):
        return stacked([
            fitted.for_test_pair(pair.x_o, pair.points, pair.num_draws, stream(*pair.coordinates))
            for fitted, pair in progress(asked, "draws")
        ])  # fmt: skip
    ((fitted, question),) = asked
    return fitted.for_observation(
        question.x_o,
        question.points,
        question.num_draws,
        stream(*question.coordinates),
        reference_log_posterior=context.load(job.data).arrays.get("reference_log_posterior"),
    )
