"""Vega-Lite to SVG. As a script it draws each file that its input names, so it imports little."""

import re
import signal
import sys
from pathlib import Path

import vl_convert

ID = re.compile(r'( id="|="url\(#)((?:gradient_|clip)\d+)')
# Vega describes a mark with up to twelve digits, where the figure gives no words of its own.
_LONG_NUMBER = re.compile(r'(?<=: )(−?)(\d{1,3}\.\d{3,})(?=%?[;"]|%? – )')
# Positions finer than a hundredth of a pixel, and "rect mark" on each mark, would add 0.6 MB to a wide study's page.
_SHAPE, _FINE_DIGITS = re.compile(r' d="[^"<>]*"(?=[^<>]*/>)'), re.compile(r"(?<=\.\d\d)\d+")
_KIND_OF_MARK = re.compile(r'(?<= role="graphics-symbol") aria-roledescription="[a-z ]*"(?=[^<>]*/>)')


def to_svg(spec: str) -> str:
    # Text is measured much faster under the generic name, in a font with the same widths as these.
    drawn = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    # Vega numbers its ids on from the last picture, which would make a file depend on the order of drawing.
    numbers: dict[str, int] = {}
    drawn = ID.sub(lambda found: f"{found[1]}clip{numbers.setdefault(found[2], len(numbers))}", drawn)
    drawn = _LONG_NUMBER.sub(lambda found: f"{found[1]}{float(f'{float(found[2]):.3g}'):g}", drawn)
    drawn = _KIND_OF_MARK.sub("", _SHAPE.sub(lambda found: _FINE_DIGITS.sub("", found[0]), drawn))
    return drawn.replace(' font-family="sans-serif"', ' font-family="Helvetica, Arial, Liberation Sans, sans-serif"')


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to report, and it then ends this process.
    for line in sys.stdin:
        path = Path(line.strip())
        path.with_suffix(".svg").write_text(to_svg(path.read_text("ascii")), "utf-8")
        print(flush=True)
