"""A numerical check of the four things that theory says about Oja's rule, on any data."""

from jaxcomp.oja_check.check import check_oja
from jaxcomp.oja_check.report import Claim, OjaReport

__all__ = ["Claim", "OjaReport", "check_oja"]
