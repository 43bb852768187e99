import pytest

from tests.support import write_lines


@pytest.fixture(scope="session")
def sweeping(text, pretraining, finetuning):
    """Two predictors, and an estimator on each."""
    return write_lines(
        text / "tune.yaml",
        [
            f"data: {{train: {text}/train, dev: {text}/dev}}",
            f"predictors: {{recipe: {pretraining}, method: grid, space: {{model.heads: [1, 2]}}}}",
            "members:",
            f"  source: {{recipe: {finetuning}, method: grid, space: {{model.hidden: 8}}}}",
        ],
    )
