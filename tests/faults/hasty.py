"""The CLI, with a bug put in: a record is acknowledged as soon as it is taken in hand."""

from hippostream.runtime.intake import Intake
from tests.faults import thrifty


async def ack_and_handle(self, records, handle=Intake.handle):
    self.ledger.close(*records)
    await handle(self, records)


if __name__ == "__main__":
    Intake.handle = ack_and_handle
    thrifty.run()
