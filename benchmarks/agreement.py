"""Whether two contestants computed the same thing."""

import numpy

SAMPLE = 256  # Elements compared of each array.
RESULT_TOLERANCE = 1e-3
# Rounding puts some inputs of a ReLU on the other side of 0, which changes gradients far more.
# On MobileNetV2, MXNet's updates differ from float64's by 2% for a typical weight and 6% at worst.
TYPICAL_UPDATE_TOLERANCE, UPDATE_TOLERANCE = 0.05, 0.15
# Some gradients are 0 but for rounding, so none counts as smaller than this share of the largest.
FLOOR = 1e-2


def _sample(array):
    flat = numpy.ravel(array.asnumpy() if hasattr(array, "asnumpy") else numpy.asarray(array))
    if flat.size > SAMPLE:
        flat = flat[numpy.random.RandomState(0).randint(flat.size, size=SAMPLE)]
    return flat.tolist()


def fingerprint(case, weights):
    """Samples of the result and the update of one step from the given weights."""
    case.write(weights)
    result = case.step()
    updates = [after - before for after, before in zip(case.read(), weights, strict=True)]
    return {"result": _sample(result), "updates": [_sample(update) for update in updates]}


def _size(values):
    return numpy.sqrt(numpy.mean(numpy.square(values)))


def _error(ours, theirs, floor=0):
    return _size(numpy.subtract(ours, theirs)) / max(_size(theirs), floor)


def difference(ours, theirs):
    """In words, how two fingerprints differ, or None."""
    ours_sizes, theirs_sizes = (
        [len(sample) for sample in (each["result"], *each["updates"])] for each in (ours, theirs)
    )
    if ours_sizes != theirs_sizes:
        return "the arrays differ in number or size"
    if not (error := _error(ours["result"], theirs["result"])) <= RESULT_TOLERANCE:  # Or is NaN.
        return f"the results differ by {error:.2%}"
    floor = FLOOR * max(map(_size, theirs["updates"]), default=0)
    errors = [_error(*pair, floor) for pair in zip(ours["updates"], theirs["updates"], strict=True)]
    for index, error in enumerate(errors):
        if not error <= UPDATE_TOLERANCE:
            return f"the updates of weight {index} differ by {error:.2%}"
    if errors and (typical := numpy.median(errors)) > TYPICAL_UPDATE_TOLERANCE:
        return f"the updates typically differ by {typical:.2%}"
    return None
