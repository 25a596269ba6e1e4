"""Check values, computed independently from the published formulas."""

import numpy as np
import pytest

from gpuoutlier.covariance import cutoffs


@pytest.mark.parametrize(
    ("n", "p", "h", "c", "asymptotic", "hardin_rocke", "its_cut", "green_martin", "cut_at_99"),
    [
        (17, 2, 10, 2.639304, 1.8418, 3.0087, 115.4283, 3.7498, 103.0692),
        (50, 5, 28, 1.769981, 8.7600, 12.8959, 32.7222, 13.3836, 41.9392),
        (100, 1, 51, 6.712061, 31.5339, 45.1608, 5.3759, 42.2539, 7.2754),
        (100, 5, 53, 1.838674, 15.3814, 21.4518, 20.9686, 20.7673, 26.9898),
        (1000, 2, 501, 3.250702, 62.0878, 73.8093, 7.8711, 66.6997, 10.0377),
        (1000, 10, 505, 1.524787, 209.1293, 235.7679, 21.8885, 227.3092, 25.0206),
        (100_000, 3, 50_002, 2.457276, 8876.0956, 7318.9260, 9.3563, 8911.4054, 11.3540),
        (100, 5, 75, 1.412071, 36.5890, 40.9475, 16.2562, 40.9475, 19.7202),  # h is not the least
    ],
)
def test_scaled_f(n, p, h, c, asymptotic, hardin_rocke, its_cut, green_martin, cut_at_99):
    first, second = cutoffs.hardin_rocke_freedom(n, p, h), cutoffs.green_martin_freedom(n, p, h)
    found = [cutoffs.consistency(p, h / n), cutoffs.asymptotic_freedom(n, p, h), first]
    found += [cutoffs.scaled_f(p, first, 0.975), second, cutoffs.scaled_f(p, second, 0.99)]
    expected = [c, asymptotic, hardin_rocke, its_cut, green_martin, cut_at_99]
    np.testing.assert_allclose(found, expected, atol=6e-5)


@pytest.mark.parametrize(
    ("n", "p", "factor"), [(17, 2, 1.3822), (50, 5, 1.2302), (200, 5, 1.0624), (1000, 1, 1.0203)]
)
def test_small_sample_factor(n, p, factor):
    assert cutoffs.small_sample_factor(n, p, (n + p + 1) // 2) == pytest.approx(factor, abs=6e-5)
    assert cutoffs.small_sample_factor(n, p, n) == 1


def test_reweighting():
    found = [cutoffs.consistency(p, 0.975) for p in (1, 2, 5)]
    np.testing.assert_allclose(found, [1.174779, 1.104468, 1.055533], atol=1e-6)
    assert cutoffs.reweighting_cut(17, 2, 10) == pytest.approx(78.49, abs=0.006)
    assert cutoffs.kept_cut(17, 2, 0.975) == pytest.approx(6.1683, abs=6e-5)
