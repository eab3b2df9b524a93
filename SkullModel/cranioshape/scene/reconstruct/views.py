"""The ways in which a result is shown in 3D. A map has the name of its point array."""

from dataclasses import dataclass

from slicer.i18n import tr as _

VARIABILITY, SD, IMPLANT, DESIGNED, LIVE, BONE = "variability_mm", "sd_mm", "implant", "designed", "live", "bone"


@dataclass(frozen=True)
class Map:
    name: str
    legend: str
    meaning: str
    signed: bool = True

    @property
    def explained(self) -> str:
        return " ".join([self.meaning, _("Green is zero, and where the colour is that of bone, it is unknown.")])


UNCERTAINTIES = {VARIABILITY: _("Variability (mm)"), SD: _("SD along the normal (mm)")}
MAPS = {
    "mirror_mm": Map(
        _("Against the mirrored side (mm)"),
        _("Mirror (mm)"),
        _("Orange and red lie outside the mirrored other side, and blue inside it."),
    ),
    "earlier_mm": Map(
        _("Against the earlier scan (mm)"),
        _("Earlier scan (mm)"),
        _("Orange and red lie outside the bone of the earlier scan, and blue inside it."),
    ),
    "departure_mm": Map(
        _("Departure from normal anatomy (mm)"),
        _("Departure (mm)"),
        _("Scanned bone that is orange or red stands out from normal anatomy, and blue is sunken."),
    ),
    "departure_sd": Map(
        _("Departure from normal anatomy (SD)"),
        _("Departure (SD)"),
        _("Scanned bone that is orange or red stands out from normal anatomy, and blue is sunken."),
    ),
    "brain_pressed_mm": Map(
        _("Pressing on the brain (mm)"),
        _("Brain pressed (mm)"),
        _("How far the anatomical patch would press into what now bulges through the defect."),
        signed=False,
    ),
    "scalp_lifted_mm": Map(
        _("Lifting the scalp (mm)"),
        _("Scalp lifted (mm)"),
        _("How far the anatomical patch would lift the sunken scalp."),
        signed=False,
    ),
}
NAMES = {
    **UNCERTAINTIES,
    IMPLANT: _("Anatomical patch"),
    DESIGNED: _("Designed implant"),
    LIVE: _("Live surface (preview)"),
    BONE: _("Bone alone"),
    **{key: each.name for key, each in MAPS.items()},
}
