"""One generated service desk, whose truth is known."""

import csv
import io
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

START = datetime(2024, 3, 4, 8)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@dataclass
class Ticket:
    number: int
    history: list  # of (state, time); the first state is New, and only the last can be Resolved

    @property
    def key(self):
        return f"SD-{self.number}"

    @property
    def created(self):
        return self.history[0][1]

    @property
    def state(self):
        return self.history[-1][0]

    @property
    def updated(self):
        return self.history[-1][1]

    @property
    def resolved(self):
        return self.updated if self.state == "Resolved" else None

    @property
    def priority(self):
        return ["Low", "High", "Medium"][self.number % 3]

    @property
    def changes(self):
        return [(old, new, time) for (old, _), (new, time) in zip(self.history, self.history[1:], strict=False)]


class Desk:
    def __init__(self, seed=0, size=60):
        chance, self.all = random.Random(seed), []
        self.now = START + 40 * DAY
        for number, minute in enumerate(sorted(chance.sample(range(40 * 1440), size)), 101):
            time = START + timedelta(minutes=minute)
            history = [("New", time)]
            for state in ["Working", *["Waiting", "Working"] * (chance.random() < 0.3), "Resolved"]:
                history.append((state, time := time + timedelta(minutes=90 + int(chance.expovariate(1 / 6000)))))
            self.all.append(Ticket(number, history))
        self.tickets = self.at(self.now)
        self.open = {ticket.number for ticket in self.tickets if not ticket.resolved}

    def at(self, moment):
        tickets = [Ticket(t.number, [step for step in t.history if step[1] <= moment]) for t in self.all]
        return [ticket for ticket in tickets if ticket.history]

    @property
    def steps(self):
        """(ticket, state, time, the next step's time) in order of time."""
        steps = [
            (ticket, state, time, ticket.history[place + 1][1] if ticket.history[place + 1 :] else None)
            for ticket in self.tickets
            for place, (state, time) in enumerate(ticket.history)
        ]
        return sorted(steps, key=lambda step: step[2])

    @property
    def weeks(self):
        return [self.now - 7 * back * DAY for back in (2, 1, 0)]


def table(header, rows, time_format="%Y-%m-%d %H:%M:%S", none=""):
    def cell(value):
        return f"{value:{time_format}}" if isinstance(value, datetime) else none if value is None else value

    writer = csv.writer(text := io.StringIO())
    writer.writerows([header.split(","), *([*map(cell, row)] for row in rows)])
    return text.getvalue().encode()
