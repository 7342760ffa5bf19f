"""Datasets, samplers, and loading them in batches."""

from opgraft.gluon.data import batchify, dataloader, dataset, sampler, vision
from opgraft.gluon.data.dataloader import DataLoader
from opgraft.gluon.data.dataset import ArrayDataset, Dataset, RecordFileDataset, SimpleDataset
from opgraft.gluon.data.sampler import (
    BatchSampler,
    FilterSampler,
    IntervalSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    ShardSampler,
)

__all__ = [
    "ArrayDataset",
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "RecordFileDataset",
    "Sampler",
    "SequentialSampler",
    "ShardSampler",
    "SimpleDataset",
    "batchify",
    "dataloader",
    "dataset",
    "sampler",
    "vision",
]
