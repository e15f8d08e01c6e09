"""Q-learning with discrete actions: a table, or a network.

Both learners maximise reward. PyTorch, Matplotlib and tqdm load on first use.
"""

from lstdq.discrete.episodes import Episodes, greedy_returns
from lstdq.discrete.exploration import EpsilonGreedy
from lstdq.discrete.network import QNetwork, learn_network
from lstdq.discrete.reward_matrix import RewardMatrix
from lstdq.discrete.table import QTable, learn_table, update

__all__ = [
    "Episodes",
    "EpsilonGreedy",
    "QNetwork",
    "QTable",
    "RewardMatrix",
    "greedy_returns",
    "learn_network",
    "learn_table",
    "update",
]
