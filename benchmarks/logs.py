from oddflow.evaluation.datasets import normal_rows


def halves(log):
    """The benign rows of the first half, and the second half."""
    return normal_rows(log[: len(log) // 2]), log[len(log) // 2 :]
