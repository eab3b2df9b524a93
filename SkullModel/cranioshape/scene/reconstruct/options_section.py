"""The section with the options that few cases need."""

from slicer.i18n import tr as _

from cranioshape.scene.panel import show_text
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.section import Section
from cranioshape.scene.wording import MODALITIES

_BEYOND_SCAN = {
    "leave": _("Leave it out"),
    "complete": _("Complete it, but in no implant"),
    "implant": _("Also make an implant of the vault"),
}


class OptionsSection(Section):
    def connect_widgets(self) -> None:
        for box in (self.ui.beyondBox, self.ui.modalityBox):
            box.connect("currentIndexChanged(int)", self._on_choice)
        for check in (self.ui.fragmentCheck, self.ui.stumpsCheck):
            check.connect("toggled(bool)", self._on_choice)

    def draw(self) -> None:
        logic = self.logic
        self.offer(self.ui.beyondBox, _BEYOND_SCAN, logic.beyond_scan)
        self.offer(self.ui.modalityBox, MODALITIES, logic.modality)
        self.ui.fragmentCheck.checked, self.ui.stumpsCheck.checked = logic.fragment, logic.move_stumps
        used = [logic.beyond_scan != "leave", logic.modality, logic.fragment, not logic.move_stumps, logic.model_file]
        self.ui.section.text = wording.counted(_("Options"), sum(map(bool, used)))
        show_text(self.ui.modelLabel, logic.model_file and _("Shape model: {file}").format(file=logic.model_file))

    def _on_choice(self) -> None:
        self.choose(
            self.logic,
            beyond_scan=self.ui.beyondBox.currentData,
            modality=self.ui.modalityBox.currentData,
            fragment=self.ui.fragmentCheck.checked,
            move_stumps=self.ui.stumpsCheck.checked,
        )
