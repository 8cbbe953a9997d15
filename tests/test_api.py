import re

import numpy as np
import pytest

import sbibench.api as sb
from sbibench.errors import InputError
from sbibench.folders import WORKFLOW


def test_the_manuals_example():
    (code,) = re.findall(r"```python\n(.*?)```", (WORKFLOW / "docs/python.md").read_text(), re.S)
    exec(code, names := {})
    assert 0.5 < sb.score(names["posterior"], names["reference"], "c2st")["c2st"] < 0.75
    figure = names["figure"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["reference", "npe"]
    shown = np.column_stack(figure.axes[1].lines[1].get_data())
    assert np.isin(shown, names["posterior"].draws).all()


def test_mistakes_are_named():
    task = sb.load_task("two_moons")
    sequential = sb.fit("smc_abc", task, 1e3, [0, 0.1])
    mistakes = {
        "another observation": lambda: sb.sample(sequential, [0.3, 0.1]),
        "needs `x_o`": lambda: sb.fit("snpe", task, 100),
        "Did you mean 'width'": lambda: sb.fit("npe", task, 100, widht=8),
        "the task needs 2": lambda: sb.reference(task, [1, 2, 3]),
        "must agree": lambda: sb.plot(np.ones((9, 2)), np.ones((9, 3))),
        "device 'cuda:99' cannot be used": lambda: sb.fit("npe", task, 100, device="cuda:99"),
        "Unknown sampler 'slice'.*rejection": lambda: sb.fit("nle", task, 100, sampler="slice"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()
