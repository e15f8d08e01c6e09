"""Learn optimal controllers from data by LSTD Q-learning."""

from lstdq.base.errors import LearningError, UncertainGainError
from lstdq.data.transitions import Transitions

__all__ = ["LearningError", "Transitions", "UncertainGainError"]
