"""Checks on the data: survey it, refuse what has no entropy, and remedy the rest."""

from dentropy.checks.cleaning import Cleaning
from dentropy.checks.diagnosis import check_shape, diagnose, thinning_lag
from dentropy.checks.dimension import check_curve
from dentropy.checks.refusals import FewerDimensionsError
from dentropy.checks.rounding import find_steps
from dentropy.checks.survey import Survey, SurveyPlan

__all__ = [
    "Cleaning",
    "FewerDimensionsError",
    "Survey",
    "SurveyPlan",
    "check_curve",
    "check_shape",
    "diagnose",
    "find_steps",
    "thinning_lag",
]
