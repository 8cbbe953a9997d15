"""The p-value of the test that the observation came from the simulator. Small is suspicious."""

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.out_of_simulation import OutOfSimulationTest
from sbibench.method import JointModel
from sbibench.metric import Score, metric
from sbibench.task import Task


@metric(ideal=None, ranks=False)
def score(x_o: Array, joint: JointModel, task: Task, rng: Rng) -> Score:
    test = OutOfSimulationTest(task, joint.summarise, rng, num_values=len(x_o))
    details = {"statistic": test.statistics(x_o[None]), "null": test.null}
    p_value = float(test.p_values(x_o[None])[0])
    return Score(p_value, p_value=p_value, details=details)
