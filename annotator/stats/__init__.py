"""Statistics for people who bring their own counts. Needs no study."""

from annotator.domain.arguments import checked
from annotator.domain.model import Estimate
from annotator.stats import rates
from annotator.stats.sampling import allocation

__all__ = ["Estimate", "allocate", "stratified_rate"]

# Only these copies check types, as the package's own calls are many.
allocate = checked(allocation.allocate)
stratified_rate = checked(rates.stratified_rate)
