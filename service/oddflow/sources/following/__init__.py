"""Reading logs as they grow and rotate, from a position that can be saved."""

from oddflow.sources.following.follower import Follower

__all__ = ["Follower"]
