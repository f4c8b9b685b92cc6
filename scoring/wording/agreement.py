"""How well a scorer agrees with people, in words."""

# The highest kappa that each phrase describes, in Landis and Koch's steps.
_STRENGTHS = {0: "no better than chance", 0.2: "very weak", 0.4: "weak", 0.6: "moderate", 0.8: "good"}


def strength(kappa: float) -> str:
    """Put Cohen's kappa into words."""
    return next((words for highest, words in _STRENGTHS.items() if kappa <= highest), "very good")
