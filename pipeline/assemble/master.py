"""The MasterLog: it tells of its daemons' starts and stops, also of those that could not say so themselves."""

from pipeline.assemble.log import Log, Match
from pipeline.knowledge.model import Message


class MasterLog(Log):
    def handle(self, rule: Message, match: Match, time: float, tag: str, first: str, second: str, /) -> None:
        self.note_change(rule.event, match, time)
