"""A made-up shop's API for orders. Its three rules show only in its errors."""

import json
from collections.abc import Callable

from hippostream.evaluation.closed_loop.world import Call, ToolError, World

_REASONS = {
    "NOT_WANTED": ["I have changed my mind", "I no longer need it", "the party is off"],
    "DUPLICATE": ["I ordered it twice by mistake"],
    "TOO_LATE": ["it would arrive too late"],
}
_CITIES = "Aberdeen Bergen Cork Dijon Espoo Faro Ghent Halle Lecce Malmo Split Tartu".split()
_FAULTS = ["arrived broken", "never arrived", "was the wrong size", "stopped working"]


class Shop(World):
    name = "shop"
    instructions = "You are a shop's support agent."
    kinds = ("cancel", "redirect", "refund")

    def __init__(self, seed: int, number: int) -> None:
        super().__init__(seed, number)
        choice = self.random.choice
        self._id = f"{choice('ABKMRT')}{self.random.randrange(100, 1000)}"
        city, new_city = self.random.sample(_CITIES, 2)
        status = "delivered" if self.kind == "refund" else choice(["new", "packed", "packed"])
        self._order = {"order_id": self._id, "status": status, "city": city}
        self._has_case = False
        code, wish = choice([(code, wish) for code, its in _REASONS.items() for wish in its])
        self.task, self._goal = {
            "cancel": (f"Please cancel order {self._id}, as {wish}.", {"status": "cancelled"}),
            "redirect": (f"Please send order {self._id} to {new_city}.", {"city": new_city}),
            "refund": (f"Order {self._id} {choice(_FAULTS)}. Refund it.", {"status": "refunded"}),
        }[self.kind]
        self._goal.setdefault("city", city)

        def call(tool: str, **arguments: str) -> Call:
            return tool, {"order_id": self._id, **arguments}

        redirect, refund = call("change_city", city=new_city), call("refund_order")
        self.script = {
            "cancel": [call("cancel_order", reason=each) for each in (wish, code)],
            "redirect": [redirect, call("unpack_order"), redirect],
            "refund": [refund, call("open_case"), refund],
        }[self.kind]

    @property
    def tools(self) -> list[Callable[..., str]]:
        changes = self.cancel_order, self.change_city, self.refund_order
        return [self.get_order, *changes, self.open_case, self.unpack_order]

    @property
    def is_solved(self) -> bool:
        is_lost = self.kind != "cancel" and self._order["status"] == "cancelled"
        return self._goal.items() <= self._order.items() and not is_lost

    def get_order(self, order_id: str) -> str:
        """Show an order."""
        self._require(order_id)
        return json.dumps(self._order)

    def cancel_order(self, order_id: str, reason: str) -> str:
        """Cancel an order."""
        self._require(order_id, "new", "packed")
        if reason not in _REASONS:
            raise ToolError(f"Error 422: reason must be one of {', '.join(_REASONS)}")
        return self._change(status="cancelled")

    def change_city(self, order_id: str, city: str) -> str:
        """Change where an order goes."""
        self._require(order_id, "new")
        return self._change(city=city)

    def refund_order(self, order_id: str) -> str:
        """Refund an order."""
        self._require(order_id, "delivered")
        if not self._has_case:
            raise ToolError("Error 409: the order has no open case")
        return self._change(status="refunded")

    def open_case(self, order_id: str) -> str:
        """Open a support case."""
        self._require(order_id)
        self._has_case = True
        return json.dumps({"order_id": order_id, "case": "open"})

    def unpack_order(self, order_id: str) -> str:
        """Have the warehouse unpack an order."""
        self._require(order_id, "packed")
        return self._change(status="new")

    def _require(self, order_id: str, *statuses: str) -> None:
        if order_id != self._id:
            raise ToolError("Error 404: no such order")
        if statuses and self._order["status"] not in statuses:
            raise ToolError(f"Error 409: not possible while the order is {self._order['status']}")

    def _change(self, **fields: str) -> str:
        self._order |= fields
        return json.dumps({"order_id": self._id, **fields})
