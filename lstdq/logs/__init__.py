"""Logs to Transitions. pandas and scipy.io load on first use."""

from lstdq.logs.reader import read_log

__all__ = ["read_log"]
