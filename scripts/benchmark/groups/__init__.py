"""The list of benchmark groups."""

from ..inputs import Data
from ..model import Group
from . import hadoop, jobs, limits, odd, pipes, streaming


def all_groups(data: Data) -> list[Group]:
    return [
        group
        for module in (jobs, pipes, streaming, limits, odd, hadoop)
        for group in module.groups(data)
    ]
