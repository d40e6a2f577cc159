"""A model's reply, checked piece by piece as it arrives."""

from collections.abc import Sequence

from istok.config.environment import Style
from istok.rag.answers.check.editing import Editor
from istok.rag.answers.check.layout import Layout
from istok.rag.answers.check.pieces import Piece, Splitter
from istok.rag.answers.check.verdicts import Judge
from istok.rag.answers.passages import passages_of
from istok.rag.answers.plain import quoted_answer, refusal
from istok.rag.answers.wording import LEFT_OUT_WARNING
from istok.rag.encoders.loading import Encoders
from istok.rag.values import Answer, Evidence, Mode


class CheckedAnswer:
    """Feed it the model's text; it gives back only what has passed the check. Blocking and CPU-heavy."""

    def __init__(
        self, question: str, evidence: Evidence, *, mode: Mode, style: Style, encoders: Encoders, model: str
    ) -> None:
        self._question, self._evidence, self._encoders, self._model = question, evidence, encoders, model
        self._mode: Mode = mode
        self._style: Style = style
        passages = passages_of(evidence.hits)
        self._splitter = Splitter()
        self._layout = Layout(question, evidence, passages, mode=mode, style=style, encoders=encoders)
        self._editor = Editor(Judge(question, passages, encoders), self._layout)

    def feed(self, delta: str) -> str:
        """Newly checked text, ready to show. There is none until a first claim has passed."""
        for piece in self._splitter.feed(delta):
            self._editor.take(piece)
        return self._layout.take_new()

    def finish(self, *, cut_off: bool = False, warnings: Sequence[str] = ()) -> Answer:
        """The whole answer. Its text starts with everything that `feed` gave out."""
        editor = self._editor
        broken = []
        for piece in [*self._splitter.finish(), Piece("end")]:
            if cut_off and piece.unfinished and piece.text:
                broken.append(piece.text)
            else:
                editor.take(piece)
        has_losses = bool(editor.removed)
        for text in broken:
            editor.remove(text, "the reply was cut off in the middle of it")
        notes = [*self._evidence.warnings, *warnings]
        if self._layout.has_claim:
            answer = self._layout.answer(cut_off=cut_off, has_losses=has_losses)
            notes += [LEFT_OUT_WARNING] if has_losses else []
        elif editor.opening in ("refusal", "gap") or not self._evidence.hits:
            answer = refusal(self._question, mode=self._mode)
        else:
            answer = quoted_answer(
                self._question, self._evidence, mode=self._mode, style=self._style, encoders=self._encoders
            )
            outcome = ", so the sources are quoted instead" if answer.found else ""
            notes.append(f"Nothing in the model's reply could be confirmed by the sources{outcome}.")
        update = {
            "model": self._model,
            "checked": "local" if self._layout.has_claim else None,
            "removed": list(editor.removed),
            "warnings": list(dict.fromkeys(notes)),
        }
        return answer.model_copy(update=update)
