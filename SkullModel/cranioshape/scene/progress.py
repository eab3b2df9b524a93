"""A form's progress bar and Cancel button, and the timer that asks after its job."""

import qt

from cranioshape.scene.job_logic import POLL_SECONDS
from cranioshape.scene.panel import Form


class JobProgress:
    """The form's logic is a `JobLogic`. Its `work` widget holds `progressBar`, `progressLabel` and `cancelButton`."""

    def __init__(self, form: Form) -> None:
        self._form, self.ui = form, form.ui
        self._timer = qt.QTimer()
        self._timer.interval = round(1000 * POLL_SECONDS)
        self._timer.connect("timeout()", self._on_tick)
        self.ui.cancelButton.connect("clicked()", self._on_cancel)

    def follow(self) -> None:
        """Poll the job that has just started, until it ends."""
        self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()
        self._form.logic.cancel()

    def draw(self) -> None:
        logic = self._form.logic
        self.ui.work.visible = logic.running
        if logic.running:
            fraction, message = logic.progress()
            self.ui.progressBar.value = round(fraction * self.ui.progressBar.maximum)
            self.ui.progressLabel.text = message

    def _on_tick(self) -> None:
        logic = self._form.logic
        with self._form.showing_errors():
            try:
                if logic.running:
                    logic.poll()
            finally:
                if not logic.running:
                    self._timer.stop()

    def _on_cancel(self) -> None:
        self.cancel()
        self._form.refresh()
