"""The dialog that moves the changes of a series that has gone to another, as after a renaming."""

from difflib import SequenceMatcher

from PySide6.QtWidgets import QWidget

from seqstudio.tasks.forecast.planning.edits import (
    gone_nodes,
    moves_like,
    node_name,
    with_edits_moved,
)
from seqstudio.tasks.forecast.planning.plan import Move, Node, Plan
from seqstudio.tasks.forecast.planning.tracking import gone_from_record
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.basics import combo, label
from seqstudio.ui.widgets.form import FormDialog

MOVE_TITLE = "Move to another series…"
_ABOUT = (
    "If a series was renamed, its overrides, marks, scenario changes and track record can follow "
    "it. So do those of every other series and total that was renamed in the same way."
)


def movable_nodes(open_plan: OpenPlan) -> list[Node]:
    """The nodes that have gone and left something behind. Those with changes come first."""
    if not (hierarchy := open_plan.hierarchy):
        return []
    recorded = gone_from_record(open_plan.issues, hierarchy, open_plan.plan.moves)
    return list(dict.fromkeys([*gone_nodes(open_plan.plan, hierarchy), *recorded]))


def ask_to_move(parent: QWidget, open_plan: OpenPlan) -> None:
    """Ask which series that has gone is now which, and move its changes there."""
    hierarchy = open_plan.hierarchy
    if not hierarchy or not (gone := movable_nodes(open_plan)):
        return
    source, target = combo("From"), combo("To")
    offered: list[Node] = []

    def offer(index: int) -> None:
        """The likeliest first: those of the same level, by how like the old name theirs is."""
        old = gone[index]

        def distance(node: Node) -> tuple[bool, float]:
            likeness = SequenceMatcher(None, node_name(old), node_name(node)).ratio()
            return node.keys.count(None) != old.keys.count(None), -likeness

        offered[:] = sorted(hierarchy.nodes, key=distance)
        target.clear()
        target.addItems(list(map(hierarchy.name, offered)))

    def moved() -> Plan:
        chosen = Move(gone[source.currentIndex()], offered[target.currentIndex()])
        return with_edits_moved(open_plan.plan, moves_like(chosen, gone, hierarchy))

    source.currentIndexChanged.connect(offer)
    source.addItems(list(map(node_name, gone)))
    parts = [label("From"), source, label("To"), target]
    dialog = FormDialog(parent, "Move changes to another series", _ABOUT, parts, "Move")
    if plan := dialog.ask(moved):
        open_plan.edit(plan, "Move changes")
