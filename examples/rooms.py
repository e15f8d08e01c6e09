"""Learn the six-room example, and print the table and the best route from each room."""

from lstdq.discrete import learn_table
from systems.discrete import six_rooms

rooms = six_rooms()
# The classroom rule: move at random, and overwrite each entry with its target.
table = learn_table(rooms, steps=5000, gamma=0.8, alpha=1, exploration=1, rng=0)

print(f"Q, scaled so that its largest entry, {table.Q.max():.0f}, is 100:")
for row in table.scaled():
    print("".join(f"{value:5.0f}" for value in row))

print("\nBest routes:")
for room in range(len(rooms.R)):
    print(" -> ".join(map(str, rooms.route(table.policy, room))))
