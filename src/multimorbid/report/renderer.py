"""Vega-Lite to SVG. As a script it turns a JSON list of the one into a list of the other, so it imports little."""

import json
import re
import sys

import vl_convert

ID = re.compile(r'( id="|="url\(#)((?:gradient_|clip)\d+)')
# Vega describes a mark with up to twelve digits, where the figure gives no words of its own.
_LONG_NUMBER = re.compile(r'(?<=: )(−?)(\d{1,3}\.\d{3,})(?=%?[;"]|%? – )')


def to_svg(spec: str) -> str:
    # Text is measured much faster under the generic name, in a font with the same widths as these.
    drawn = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    # Vega numbers its ids on from the last picture, which would make a file depend on the order of drawing.
    numbers: dict[str, int] = {}
    drawn = ID.sub(lambda found: f"{found[1]}clip{numbers.setdefault(found[2], len(numbers))}", drawn)
    drawn = _LONG_NUMBER.sub(lambda found: f"{found[1]}{float(f'{float(found[2]):.3g}'):g}", drawn)
    return drawn.replace(' font-family="sans-serif"', ' font-family="Helvetica, Arial, Liberation Sans, sans-serif"')


if __name__ == "__main__":
    json.dump([to_svg(spec) for spec in json.load(sys.stdin)], sys.stdout)
