"""The share of the test pairs that the out-of-simulation test rejects at 5%."""

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.out_of_simulation import OutOfSimulationTest
from sbibench.method import JointModel
from sbibench.metric import LEVEL, metric
from sbibench.task import Task


@metric(ideal=0.05, ranks=False, over_test_pairs=True)
def score(test_x: Array, joint: JointModel, task: Task, rng: Rng) -> float:
    return (OutOfSimulationTest(task, joint.summarise, rng).p_values(test_x) <= LEVEL).mean()
