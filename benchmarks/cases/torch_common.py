"""The steps that PyTorch's cases share."""

import torch

from benchmarks.cases.case import RATE, Case


def inference(net, inputs):
    @torch.inference_mode()
    def step(_number=0):
        return net(*inputs).numpy()

    return Case(step)


def training(loss_of, trained, batches):
    """`loss_of(*batch)` is one number."""
    optimizer = torch.optim.SGD(trained, lr=RATE)

    def step(number=0):
        optimizer.zero_grad()
        loss = loss_of(*batches[number % len(batches)])
        loss.backward()
        optimizer.step()
        return loss.item()

    @torch.no_grad()
    def write(weights):
        for parameter, weight in zip(trained, weights, strict=True):
            parameter.copy_(torch.from_numpy(weight))

    return Case(step, lambda: [parameter.detach().numpy().copy() for parameter in trained], write)
