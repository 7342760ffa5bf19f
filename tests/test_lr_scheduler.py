import pytest

import opgraft as mx
from opgraft import lr_scheduler as schedules

# The rates are those that MXNet 1.9.1 gives.
RATES = [
    (
        lambda: schedules.FactorScheduler(3, 0.5, 0.1, 1, 2, 0.2),
        [0.2, 0.6, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.125, 0.125, 0.125, 0.1],
    ),
    (
        lambda: schedules.MultiFactorScheduler([3, 5], 0.5, 1, 2, 0.2, "constant"),
        [0.2, 0.2, 1, 1, 0.5, 0.5, 0.25, 0.25],
    ),
    (
        lambda: schedules.PolyScheduler(8, 1, 2, 0.1, 2),
        [0, 0.5, 1, 0.725, 0.5, 0.325, 0.2, 0.125, 0.1, 0.1],
    ),
    (
        lambda: schedules.CosineScheduler(8, 1, 0.1, 2),
        [0, 0.5, 1, 0.93971143, 0.775, 0.55, 0.325, 0.16028857, 0.1, 0.1],
    ),
]


@pytest.mark.parametrize(("make", "rates"), RATES)
def test_a_schedule_warms_up_and_falls(make, rates):
    assert list(map(make(), range(len(rates)))) == pytest.approx(rates)


@pytest.mark.parametrize(("make", "rates"), RATES)
def test_a_resumed_schedule_catches_up(make, rates):
    optimizer = mx.optimizer.SGD(lr_scheduler=make(), begin_num_update=len(rates) - 1)
    assert optimizer.learning_rate == pytest.approx(rates[-1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: schedules.FactorScheduler(0),
        lambda: schedules.FactorScheduler(1, factor=2),
        lambda: schedules.MultiFactorScheduler([4, 4]),
        lambda: schedules.CosineScheduler(0),
        lambda: schedules.PolyScheduler(5, warmup_mode="cubic"),
        lambda: schedules.PolyScheduler(5, base_lr=0.1, warmup_begin_lr=1),
    ],
)
def test_a_senseless_schedule_is_refused(make):
    with pytest.raises(ValueError, match=r"must|warmup"):
        make()
