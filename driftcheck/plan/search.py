"""Chooses which upgrades to try. It bisects the versions, and tries them all only where that finds no way."""

from collections.abc import Callable

from driftcheck.plan.draft import HopDraft
from driftcheck.plan.model import RejectedVersion
from driftcheck.plan.state import ClusterState

Chain = list[HopDraft]


class ChainSearch:
    """A search among the versions that follow the installed one."""

    def __init__(
        self, start: ClusterState, versions: list[str], try_hop: Callable[[ClusterState, str], HopDraft]
    ) -> None:
        """`versions` come oldest first, and end with the wanted one."""
        self._start, self._versions, self._wanted, self._try_hop = start, versions, versions[-1], try_hop
        self._tried: dict[tuple[ClusterState, str], HopDraft] = {}

    def find_chain(self) -> Chain | None:
        """Find the shortest chain of upgrades. One that has a drawback is taken only if there is no other."""
        direct = self._try(self._start, self._wanted)
        if direct.is_faulty and not direct.is_possible:
            return None
        if chain := self._leap_forward():
            return self._shorten(chain)
        return self._try_all(self._is_good) or self._try_all(lambda hop: hop.is_possible)

    def find_furthest(self) -> str | None:
        """Find the newest version that one upgrade reaches with no harm and no step."""
        direct = self._try(self._start, self._wanted)
        found = direct if direct.is_effortless else self._bisect(self._start, lambda hop: hop.is_effortless)
        return found.version if found else None

    def explain_failure(self) -> list[str]:
        """Say what stops the upgrade to the wanted version, from the newest state from which it was tried."""
        tried = [(state, hop) for (state, version), hop in self._tried.items() if version == self._wanted]
        state, hop = max(tried, key=lambda pair: -len(self._list_later(pair[0])))
        lead = f"{self._wanted} cannot be installed over {state.version or 'what the cluster has'}."
        return [f"{lead} {reason}" for reason in dict.fromkeys(hop.obstacles)]

    def list_skipped(self, chain: Chain) -> list[RejectedVersion]:
        """List the versions that were passed over for a fault of their own, oldest first."""
        used = {self._wanted, *(hop.version for hop in chain)}
        faulty = {version: hop for (_, version), hop in self._tried.items() if hop.is_faulty and version not in used}
        return [
            RejectedVersion(version, tuple(dict.fromkeys(faulty[version].obstacles or faulty[version].drawbacks)))
            for version in self._versions
            if version in faulty
        ]

    def _try(self, state: ClusterState, version: str) -> HopDraft:
        if (state, version) not in self._tried:
            self._tried[state, version] = self._try_hop(state, version)
        return self._tried[state, version]

    def _is_good(self, hop: HopDraft) -> bool:
        """Tell whether a hop can be in a chain. The wanted version's own faults cannot be avoided."""
        is_unavoidable = hop.version == self._wanted and hop.is_possible and not hop.interrupts_service
        return hop.is_good or is_unavoidable

    def _list_later(self, state: ClusterState) -> list[str]:
        """List the versions that follow a state's, with the wanted one."""
        first = 0 if state is self._start else self._versions.index(str(state.version)) + 1
        return self._versions[first:]

    def _bisect(self, state: ClusterState, is_enough: Callable[[HopDraft], bool]) -> HopDraft | None:
        """Find the newest version before the wanted one whose hop passes a test.

        A faulty version says nothing about its neighbours, and so is left out without narrowing the range.
        """
        candidates, best = self._list_later(state)[:-1], None
        while candidates:
            middle = len(candidates) // 2
            hop = self._try(state, candidates[middle])
            if is_enough(hop):
                best, candidates = hop, candidates[middle + 1 :]
            elif hop.is_faulty:
                del candidates[middle]
            else:
                candidates = candidates[:middle]
        return best

    def _leap_forward(self) -> Chain | None:
        """Go as far as one upgrade can, again and again, until the wanted version is in reach."""
        chain: Chain = []
        state = self._start
        while not self._is_good(last := self._try(state, self._wanted)):
            if (hop := self._bisect(state, self._is_good)) is None:
                return None
            chain.append(hop)
            state = hop.state
        return [*chain, last]

    def _shorten(self, chain: Chain) -> Chain:
        """Leave out the hops that are not needed. An odd release can make a bisection stop short."""
        for spare in chain[:-1]:
            shorter: Chain = []
            for version in (hop.version for hop in chain if hop is not spare):
                hop = self._try(shorter[-1].state if shorter else self._start, version)
                if not self._is_good(hop):
                    break
                shorter.append(hop)
            else:
                return self._shorten(shorter)
        return chain

    def _try_all(self, is_allowed: Callable[[HopDraft], bool]) -> Chain | None:
        """Search breadth first through every version. Of those that leave the cluster alike, follow the newest."""
        seen = {self._start.shape}
        queue: list[Chain] = [[]]
        for chain in queue:
            state = chain[-1].state if chain else self._start
            for version in reversed(self._list_later(state)):
                hop = self._try(state, version)
                if is_allowed(hop) and version == self._wanted:
                    return [*chain, hop]
                if is_allowed(hop) and hop.state.shape not in seen:
                    seen.add(hop.state.shape)
                    queue.append([*chain, hop])
        return None
