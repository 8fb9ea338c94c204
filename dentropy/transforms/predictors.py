"""One-dimensional summaries of earlier columns, on which a later column may depend."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np


class Form(Enum):
    VALUE = auto()
    NORMAL_SCORE = auto()
    MAGNITUDE = auto()
    SQUARE = auto()
    #: Sums of these two follow the lowest and the highest column, as tail dependence does.
    LOW_TAIL = auto()
    HIGH_TAIL = auto()


class Features(dict[Form, np.ndarray]):
    """Columns (d, n) in every form, each computed when it is first asked for."""

    def __init__(self, values: np.ndarray, normal_scores: np.ndarray) -> None:
        super().__init__({Form.VALUE: values, Form.NORMAL_SCORE: normal_scores})

    def __missing__(self, form: Form) -> np.ndarray:
        if form is Form.MAGNITUDE:
            self[form] = abs(self[Form.VALUE])
        elif form is Form.SQUARE:
            self[form] = self[Form.VALUE] ** 2
        else:
            self[form] = np.exp(self[Form.NORMAL_SCORE].clip(-8, 8) * (2 if form is Form.HIGH_TAIL else -2))
        return self[form]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A weighted sum of the leading columns in one form; without weights, one column or a product of two."""

    form: Form
    columns: tuple[int, ...] = ()
    weights: np.ndarray | None = None
    #: How many of its numbers were fitted.
    parameters: int = 0

    def __call__(self, features: Features) -> np.ndarray:
        if self.weights is not None:
            return self.weights @ features[self.form][: len(self.weights)]
        first, *other = (features[self.form][column] for column in self.columns)
        return first * other[0] if other else first
