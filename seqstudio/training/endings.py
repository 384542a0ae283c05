"""How training can end, and what its checkpoint is called."""

from typing import Literal

Ending = Literal["finished", "converged", "stopped", "diverged"]

LOOP, PARTS, KEPT = "training", "parts", "kept."
DIVERGED = (
    "The loss blew up (it became NaN or enormous) at step {step:,}. "
    "Lower the learning rate or turn gradient clipping on, and train again."
)
OPENINGS = {
    "finished": "Training finished.",
    "converged": "Training ended early, as the validation loss had stopped falling.",
    "stopped": "Training was stopped, and can be resumed.",
    "diverged": DIVERGED,
}


def blew_up(message: str) -> bool:
    return message.startswith(DIVERGED.partition("{")[0])
