"""Statistics for people who bring their own counts. Needs no study."""

from annotator.domain.model import Estimate
from annotator.stats.rates import stratified_rate
from annotator.stats.sampling.allocation import allocate

__all__ = ["Estimate", "allocate", "stratified_rate"]
