"""Makes up a firm's price rules, solved problems that use one each, and problems that combine them.

python -m benchmarks.experience.combined OUT_FOLDER --firms 101 102 103

No problem says what a rule is, so a model can only know it from the solutions in the memory. It
needs Redis and an LLM. Run again, it goes on from where it stopped.
"""

import argparse
import asyncio
import random
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.experience.solving import compare, kept_memory, recorded_llm
from benchmarks.splits import Row
from hippostream import Answer, Problem, Settings, Trajectory
from hippostream.evaluation.cases import Case
from hippostream.memory import Memory, Recall
from hippostream.memory.model.changes import arrival_of
from hippostream.reasoning.prompts import INSTRUCTION
from hippostream.reasoning.solver import Solver

RULES = 8
SOLVED_FOR_A_RULE = 3
EXAMPLES = 3
MAX_TOKENS = 256

_OCCASIONS = "rush weekend handling winter harbour member night export packing island".split()
_SIGNS = {"fee": "+", "surcharge": "+", "levy": "+", "discount": "-", "rebate": "-"}
_PEOPLE = "Ada Bruno Chen Dara Emil Farah Goran Hana Ivo Jun".split()
_GOODS = "chairs lamps crates posters tents helmets banners drums ladders kettles".split()

# The problems of the memory and those of the test share no wording.
_SOLVED_KINDS = (
    "{who} rents {count} {goods} at {price} dollars each. The {rules} applies. What is the rent?",
    "A workshop repairs {count} {goods} for {price} dollars apiece, and its invoice has the "
    "{rules}. Find the sum of the invoice.",
    "Cleaning costs {price} dollars an item. {who} brings {count} {goods}, and the {rules} is "
    "due. What does the cleaning come to?",
    "We store {count} {goods} for a club, each for {price} dollars. Work out its bill with the "
    "{rules}.",
)
_TESTED_KINDS = (
    "{who} orders {count} {goods} that cost {price} dollars each. The order gets the {rules}. "
    "How much does {who} pay?",
    "A school wants a quote for painting {count} {goods}. Painting one is {price} dollars. "
    "Include the {rules}. What should we quote?",
    "Our courier takes {price} dollars per piece, and {who} sends {count} {goods}. Counting the "
    "{rules}, what is the price of the shipment?",
    "With the {rules}, how much is it to have {count} {goods} engraved, if one engraving is "
    "{price} dollars?",
)
# Each form of rule is put in several ways, as different people would put it.
_WORDINGS = {
    "flat": (
        "The {name} is a flat {rate} dollars.",
        "Our {name} is always {rate} dollars.",
        "The {name} comes to {rate} dollars, whatever the job.",
    ),
    "each": (
        "The {name} is {rate} dollars for each item, so it is {count} * {rate} = {amount} dollars.",
        "At {rate} dollars an item, the {name} is {count} * {rate} = {amount} dollars.",
        "Our {name} is {rate} dollars per item: {count} * {rate} = {amount} dollars.",
    ),
    "share": (
        "The {name} is {rate}% of the list price, so it is {base} * {share} = {amount} dollars.",
        "At {rate}% of the list price, the {name} is {base} * {share} = {amount} dollars.",
        "Our {name} is {rate}% of the list price: {base} * {share} = {amount} dollars.",
    ),
}
_RATES = {"flat": range(11, 20), "each": range(2, 7), "share": (10, 20, 30)}


@dataclass(frozen=True)
class Rule:
    name: str
    sign: str
    form: str
    rate: int

    def amount(self, count: int, price: int) -> int:
        factor = {"flat": 100, "each": 100 * count, "share": count * price}[self.form]
        return self.rate * factor // 100


def made_up_rules(chance: random.Random) -> list[Rule]:
    """Each occasion names two rules, so that one word of a name does not tell which is meant."""
    names = [
        (occasion, kind)
        for occasion in chance.sample(_OCCASIONS, RULES // 2)
        for kind in chance.sample(list(_SIGNS), 2)
    ]
    forms = chance.sample(list(_RATES) * RULES, RULES)
    return [
        Rule(f"{occasion} {kind}", _SIGNS[kind], form, chance.choice(_RATES[form]))
        for (occasion, kind), form in zip(names, forms, strict=True)
    ]


def job(chance: random.Random, kind: str, rules: list[Rule]) -> tuple[str, int, int]:
    """A problem, with its count and its price."""
    count, price = chance.randrange(3, 10), chance.randrange(30, 100, 10)
    *first, last = (rule.name for rule in rules)
    named = f"{', the '.join(first)} and the {last}" if first else last
    who, goods = chance.choice(_PEOPLE), chance.choice(_GOODS)
    return kind.format(who=who, count=count, goods=goods, price=price, rules=named), count, price


def total(rules: list[Rule], count: int, price: int) -> int:
    return count * price + sum(int(f"{r.sign}{r.amount(count, price)}") for r in rules)


def solved(chance: random.Random, kind: str, rule: Rule) -> Row:
    problem, count, price = job(chance, kind, [rule])
    base, amount, answer = count * price, rule.amount(count, price), total([rule], count, price)
    numbers = {"count": count, "base": base, "amount": amount, "share": rule.rate / 100}
    steps = [
        f"The list price is {count} * {price} = {base} dollars.",
        chance.choice(_WORDINGS[rule.form]).format(name=rule.name, rate=rule.rate, **numbers),
        f"The total is {base} {rule.sign} {amount} = {answer} dollars.",
    ]
    return {"problem": problem, "steps": steps, "answer": answer}


def combined(chance: random.Random, rules: list[Rule]) -> Case:
    problem, count, price = job(chance, chance.choice(_TESTED_KINDS), rules)
    return Case(problem=problem, expected=str(total(rules, count, price)))


def firm(seed: int, problems: int) -> tuple[list[Row], list[Case]]:
    """The memory and the test, of which every third problem has three rules and the others two."""
    chance = random.Random(seed)
    rules = made_up_rules(chance)
    memory = [
        solved(chance, kind, rule)
        for rule in rules
        for kind in chance.sample(_SOLVED_KINDS, SOLVED_FOR_A_RULE)
    ]
    test = [combined(chance, chance.sample(rules, 2 + (n % 3 == 2))) for n in range(problems)]
    return memory, test


async def with_examples(memory: Memory, tenant: str, problem: str) -> dict[str, Any]:
    """The fields of a problem that is shown several whole examples, of which `task` shows one."""
    turns = []
    for match in reversed(await memory.recall(Recall.examples, tenant, problem, EXAMPLES) or []):
        solution = "\n".join([*match.source.steps, f"The answer is {match.source.answer}."])
        turns += [("user", match.source.problem), ("assistant", solution)]
    said = [{"role": role, "content": text} for role, text in (*turns, ("user", problem))]
    return {"memory": "off", "instructions": INSTRUCTION, "conversation": said}


async def main(given: argparse.Namespace) -> None:
    given.out.mkdir(parents=True, exist_ok=True)
    async with kept_memory() as memory, await recorded_llm(given.out / "replies.jsonl") as llm:
        solver, tenants = Solver(memory, llm, Settings()), {}
        cases: list[Case] = []
        for seed in given.firms:
            tenant, (rows, tested) = f"firm{seed}", firm(seed, given.problems)
            await memory.apply([arrival_of(Trajectory(tenant=tenant, **r), 1) for r in rows], {})
            tenants |= {case.id: tenant for case in tested}
            cases += tested

        async def solve(arm: str, case: Case) -> Answer:
            tenant, fields = tenants[case.id], dict[str, Any](memory=arm)
            if arm == "examples":
                fields = await with_examples(memory, tenant, case.problem)
            problem = Problem(problem=case.problem, tenant=tenant, max_tokens=MAX_TOKENS, **fields)
            return (await solver.solve(problem, case.id)).answer

        arms = {arm: partial(solve, arm) for arm in given.arms}
        await compare(arms, cases, given.out / "combined.jsonl")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--firms", type=int, nargs="+", required=True, help="their seeds")
    parser.add_argument("--problems", type=int, default=3, help="for each firm")
    parser.add_argument("--arms", nargs="+", default=["task", "examples", "auto"])
    asyncio.run(main(parser.parse_args()))
