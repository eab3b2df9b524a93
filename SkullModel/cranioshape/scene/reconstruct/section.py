"""What the folded sections of the panel share."""

from collections.abc import Callable
from typing import Any

from cranioshape.scene.choices import at_once
from cranioshape.scene.panel import Form
from cranioshape.scene.reconstruct.logic import ReconstructLogic


class Section(Form):
    """`update` starts a reconstruction as the panel's button does. The .ui file has a collapsible `section`."""

    logic: ReconstructLogic

    def __init__(self, update: Callable[[], None]) -> None:
        super().__init__()
        self.update = update

    def choose(self, owner: Any, **chosen: Any) -> None:
        """Store what the user has set in the widgets, with one redraw."""
        if self.user_is_acting:
            with self.acting(), at_once(self.logic.getParameterNode()):
                for choice, value in chosen.items():
                    setattr(owner, choice, value)
