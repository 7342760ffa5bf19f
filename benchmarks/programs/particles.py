"""Particles, orbits and paths."""

import math

import numpy as np

from benchmarks.programs.table import program


def _pull(place, mass):
    x, y, z = place[:, 0:1], place[:, 1:2], place[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    weight = dx**2 + dy**2 + dz**2 + 0.1
    weight[weight > 0] = weight[weight > 0] ** -1.5
    return np.hstack(((dx * weight) @ mass, (dy * weight) @ mass, (dz * weight) @ mass))


@program(lambda r, n: (*r.normal(size=(2, n(60), 3)), r.uniform(size=(n(60), 1)), n(100)))
def leapfrog(place, speed, mass, steps):
    energy, pull = np.empty(steps), _pull(place, mass)
    for i in range(steps):
        speed += pull * 0.005
        place += speed * 0.01
        pull = _pull(place, mass)
        speed += pull * 0.005
        energy[i] = 0.5 * np.sum(mass * speed**2)
    return energy


@program(lambda r, n: (r.uniform(0, 8, (n(150), 3)), 8.0))
def pair_forces(place, box):
    force, energy = np.zeros_like(place), 0.0
    for i in range(len(place)):
        for j in range(i + 1, len(place)):
            gap = place[i] - place[j]
            gap -= box * np.rint(gap / box)
            square = gap @ gap + 0.5
            if square > 9:
                continue
            sixth = square**-3
            energy += 4 * sixth * (sixth - 1)
            push = 24 * sixth * (2 * sixth - 1) / square * gap
            force[i] += push
            force[j] -= push
    return force, energy


@program(lambda r, n: (r.uniform(0, 63, n(30000)), r.normal(size=n(30000))))
def deposit(place, charge):
    grid = np.zeros(65)
    for p in range(len(place)):
        cell = math.floor(place[p])
        share = place[p] - cell
        grid[cell] += charge[p] * (1 - share)
        grid[cell + 1] += charge[p] * share
    return grid


def _swing(angle, speed, drag):
    return speed, -math.sin(angle) - drag * speed


@program(lambda r, n: (r.uniform(0.1, 0.5, 3), n(20000)))
def pendulum(settings, steps):
    angle, speed, drag = settings
    t, dt, trace = 0.0, 1e-3, []
    while t < steps * dt:
        a, b = _swing(angle, speed, drag)
        a, b = _swing(angle + dt / 2 * a, speed + dt / 2 * b, drag)
        angle, speed, t = angle + dt * a, speed + dt * b, t + dt
        trace.append((t, angle))
    return np.array(trace)


@program(lambda r, n: (r.normal(size=(n(2000), n(50))), np.array([0.05, 0.2])))
def option_paths(noise, market):
    payoffs = np.empty(len(noise))
    for path, shocks in enumerate(noise):
        price = peak = 1.0
        for shock in shocks:
            price *= math.exp(market[0] / 50 + market[1] * shock / 7)
            peak = max(peak, price)
        payoffs[path] = peak - price
    return payoffs.mean()


@program(
    lambda r, n: (
        r.normal(size=(n(20), 4, 4, 2)),
        r.normal(size=(n(20), 4, 4)),
        r.integers(0, 10, (n(20), 4)),
    )
)
def scattering(green, coupling, neighbours):
    field = green[..., 0] + 1j * green[..., 1]
    total = np.zeros(field.shape, np.complex128)
    for energy in range(12):
        for atom in range(len(field)):
            for other in range(neighbours.shape[1]):
                if energy - other >= 0:
                    total[atom] += field[neighbours[atom, other]] @ coupling[atom] * (energy + 1j)
    return np.abs(total)
