"""What a learner may ask of a plant."""

from typing import Any, Protocol, SupportsFloat


class Plant(Protocol):
    """Anything with Gymnasium's `reset` and `step`."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and return its first state and an info dict."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Return the next state, the reward, terminated, truncated and an info dict."""
