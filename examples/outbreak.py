"""Fit an epidemic's simulation to a real outbreak, with `jit` and `grad` on a plain NumPy loop.

The data is the number of boys in bed on each day, out of 763, from "Influenza in a boarding
school", British Medical Journal, 4 March 1978, as the R package `outbreaks` tabulates it.
docs/tutorial-fit.md goes through such a fit step by step.
"""

import timeit

import numpy as np
from scipy.optimize import minimize

import opgraft

IN_BED = np.array([3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4])
BOYS, STEPS_A_DAY = 763, 1000


def simulate(contact, recovery):
    healthy, ill, daily = BOYS - 1.0, 1.0, np.zeros(len(IN_BED))
    for day in range(len(daily)):
        for _ in range(STEPS_A_DAY):
            caught = contact * healthy * ill / BOYS
            healthy -= caught / STEPS_A_DAY
            ill += (caught - recovery * ill) / STEPS_A_DAY
        daily[day] = ill
    return daily


def misfit(rates):
    return np.mean((simulate(rates[0], rates[1]) - IN_BED) ** 2)


def main():
    misfit_and_slopes = opgraft.jit(opgraft.value_and_grad(misfit), strict=True)
    fit = minimize(misfit_and_slopes, [1.5, 0.5], jac=True, bounds=[(0.1, 5)] * 2)
    contact, recovery = fit.x
    print("Influenza in a boarding school, 1978: boys in bed on each day")
    for name, counts in ("observed", IN_BED), ("fitted", simulate(contact, recovery)):
        print(f"  {name:8}", *(f"{count:3.0f}" for count in counts))
    print(f"One case infects {contact / recovery:.1f} others, and lasts {1 / recovery:.1f} days")
    plain, compiled = (
        min(timeit.repeat(lambda f=f: f(fit.x), number=1, repeat=10)) * 1e3
        for f in (misfit, misfit_and_slopes)
    )
    print(f"The misfit: {plain:.2f} ms in Python, {compiled:.2f} ms compiled with its gradient")
    return fit


if __name__ == "__main__":
    main()
