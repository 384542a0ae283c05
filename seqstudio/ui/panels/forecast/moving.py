"""The dialog that moves the changes of a series that has gone to another, as after a renaming."""

from difflib import SequenceMatcher

from PySide6.QtWidgets import QWidget

from seqstudio.tasks.forecast.planning.edits import gone_nodes, node_name, with_edits_moved
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.basics import combo, label
from seqstudio.ui.widgets.form import FormDialog

MOVE_TITLE = "Move to another series…"
_ABOUT = "If a series was renamed, its overrides, marks and scenario changes can follow it."


def ask_to_move(parent: QWidget, open_plan: OpenPlan) -> None:
    """Ask which series that has gone is now which, and move its changes there."""
    hierarchy = open_plan.hierarchy
    if not hierarchy or not (gone := gone_nodes(open_plan.plan, hierarchy)):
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

    source.currentIndexChanged.connect(offer)
    source.addItems(list(map(node_name, gone)))
    parts = [label("From"), source, label("To"), target]
    dialog = FormDialog(parent, "Move changes to another series", _ABOUT, parts, "Move")
    if plan := dialog.ask(
        lambda: with_edits_moved(
            open_plan.plan, gone[source.currentIndex()], offered[target.currentIndex()]
        )
    ):
        open_plan.edit(plan, "Move changes")
