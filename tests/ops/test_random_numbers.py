"""The operators that draw random numbers. Each bound is over six standard errors wide."""

import numpy as np
from layer_cases import Case, build, listed, run

import om2

COUNT = 100_000


def test_distributions(tmp_path):
    chances = np.float32([0.1, 0, 0.6, 0.3])
    uniform, normal, coins, classes = run(
        [
            Case("RandomUniform", shape=[COUNT], low=2.0, high=4.0, dtype=11),
            Case("RandomNormalLike", np.zeros(COUNT, np.float32), mean=1.0, scale=2.0),
            Case("Bernoulli", np.tile(chances, (COUNT, 1)), dtype=9),
            Case(
                "Multinomial",
                listed([[np.log(1), -np.inf, np.log(6), np.log(3)]]),
                sample_size=COUNT,
            ),
        ],
        21,
        tmp_path,
    )
    assert [x.dtype for x in (uniform, normal, coins, classes)] == ["f8", "f4", "?", "i4"]
    assert 2 <= uniform.min() <= uniform.max() < 4
    np.testing.assert_allclose(np.quantile(uniform, [0.25, 0.5, 0.75]), [2.5, 3, 3.5], atol=0.03)
    np.testing.assert_allclose(np.quantile(normal, [0.1587, 0.5, 0.8413]), [-1, 1, 3], atol=0.08)
    np.testing.assert_allclose(coins.mean(0), chances, atol=0.012)
    np.testing.assert_allclose(np.bincount(classes[0]) / COUNT, chances, atol=0.012)
    assert not coins[:, 1].any()
    assert 1 not in classes


def test_equal_nodes_and_later_runs_draw_other_numbers(tmp_path):
    cases = [Case("RandomUniform", shape=[8])] * 2 + [Case("RandomNormal", shape=[8], seed=1.0)]
    om2.compile(build(cases, 21, False)[0].SerializeToString(), tmp_path / "model.om2")
    model = om2.load(tmp_path / "model.om2")
    draws = [tuple(numbers) for _ in range(3) for numbers in model.run({}).values()]
    assert len(set(draws)) == 9
