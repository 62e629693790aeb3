"""From a log's bytes to its causes. The only files read are this package's signatures."""

from collections.abc import Iterable

from accelmon.diagnose.logs import catalogue, cleaning, decoding, guessing, ranking, scanning
from accelmon.diagnose.logs.messages import Tail
from accelmon.model.finding import Finding


def explain(chunks: Iterable[bytes]) -> tuple[Finding, ...]:
    """The causes that a log shows, likeliest first. Raises UserError unless it is text.

    >>> [finding.id for finding in explain([b"clGetPlatformIDs error -1001"])]
    ['opencl-no-platform']
    """
    known = catalogue.load()
    tail = Tail()
    sightings = scanning.scan(tail.watch(map(cleaning.clean, decoding.text_blocks(chunks))), known)
    if all(each.signature.rank == "vague" for each in sightings):
        sightings = guessing.with_guesses(sightings, tail.lines(), known)
    return ranking.findings(sightings, known)
