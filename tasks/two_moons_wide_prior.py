"""Two moons under the prior U[−2, 2]² (Radev et al. 2023; Schmitt et al. 2024)."""

from .two_moons import TwoMoons


class TwoMoonsWidePrior(TwoMoons):
    def __init__(self, radius: float = 0.1, offset: float = 0.25) -> None:
        super().__init__(bound=2.0, radius=radius, offset=offset)
