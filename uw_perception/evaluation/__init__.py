"""`uw eval`, in four stages: `planning`, `replay`, `results` and `report`.

`metrics` and `detection` hold the measures, which need none of the stages.
"""
