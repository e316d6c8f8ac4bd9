"""What `watch` is made of. Text reaches a widget only as `Text`, which is never read as markup."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from goalward.text import printable
from goalward.views.style import paint


def painted(text: str) -> Text:
    return Text.from_ansi(paint(printable(text).expandtabs(4)))


class LineView(ScrollView, can_focus=True):
    """Any number of lines, of which only those on the screen cost anything."""

    def __init__(self, id: str, painter: Callable[[str], Text] = painted, follows: bool = False) -> None:
        super().__init__(id=id)
        self.lines: Sequence[str] = ()
        self.painter = painter
        self.follows = follows

    def show(self, lines: Sequence[str]) -> None:
        if lines is not self.lines:
            at_end = self.is_vertical_scroll_end
            self.lines = lines
            self.virtual_size = Size(max(map(len, lines), default=0), len(lines))
            if at_end:
                self.on_show()
            self.refresh()

    def on_show(self) -> None:
        if self.follows:
            self.scroll_end(animate=False, x_axis=False, force=True)

    def text_of(self, row: int) -> Text:
        return self.painter(self.lines[row])

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        text = self.text_of(top + y) if top + y < len(self.lines) else Text()
        strip = Strip(text.render(self.app.console)).crop_extend(left, left + self.size.width, None)
        return strip.apply_style(self.rich_style)


class Chooser(LineView):
    """Lines with a cursor. Enter or a double click posts `Chosen`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open"),
        *(
            Binding(keys, f"move({step})", show=False)
            for keys, step in {"up,k": -1, "down,j": 1, "pageup": -10, "pagedown": 10}.items()
        ),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
    ]
    cursor = 0

    class Chosen(Message):
        pass

    def text_of(self, row: int) -> Text:
        text = Text("▎" if row == self.cursor else " ") + super().text_of(row)
        text.truncate(self.scrollable_content_region.width, overflow="ellipsis", pad=True)
        if row == self.cursor:
            text.stylize("bold on grey23")
        return text

    def action_move(self, step: int) -> None:
        self.cursor = max(min(self.cursor + step, len(self.lines) - 1), 0)
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, force=True)
        self.refresh()

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(self.scroll_offset.y + offset.y - self.cursor)
            if event.chain > 1:
                self.action_choose()


class Ask(ModalScreen[str]):
    """Gives the text that was typed or the key of the choice; nothing on Escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')", "Cancel")]
    AUTO_FOCUS = "Input, OptionList"

    def __init__(self, heading: str, words: str, choices: dict[str, str] | None = None) -> None:
        super().__init__()
        self.heading = heading
        self.words = words
        self.choices = choices

    def compose(self) -> ComposeResult:
        with Vertical(classes="panel") as box:
            box.border_title = Text(self.heading)
            box.border_subtitle = "Enter sends · Esc cancels"
            yield VerticalScroll(Static(Text(printable(self.words))))
            if self.choices:
                yield OptionList(*(Option(Text(printable(words)), key) for key, words in self.choices.items()))
            else:
                yield Input(compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)
