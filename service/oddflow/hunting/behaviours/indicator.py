"""A contact with a peer that is known to be bad. One event shows it, so the watchlist finds it."""

from oddflow.hunting.behaviours.base import Doing


class Indicator(Doing):
    """Its weakness: it is only as good as the user's feeds and rulings."""

    name = "indicator"
    does = "contacts a known bad peer"
    suffers = "answers a known bad peer"
    theme = "listed"
