"""Running graphs: as ops, in tiers, and from a cache of traces."""
