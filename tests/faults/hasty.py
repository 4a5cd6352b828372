"""The CLI, with a bug put in: a record is acknowledged as soon as it is taken in hand."""

import sys

from hippostream.cli import main
from hippostream.streams.app import BatchAgent


async def ack_and_handle(self, records):
    for record in records:
        self.ledger.close(record)
    await self._handle(records)


if __name__ == "__main__":
    BatchAgent._handle_and_ack = ack_and_handle
    sys.exit(main())
