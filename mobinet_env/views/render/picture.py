"""A scene as an image."""

import functools
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mobinet_env.compiled.arrays import Array
from mobinet_env.views.coordinates import Viewport
from mobinet_env.views.render.scene import COLOURS, PacketMarker, Scene

SIDE, HEADER_HEIGHT, MARGIN = 400, 48, 12  # Pixels.
_INNER_SIDE = SIDE - 2 * MARGIN
_SUPERSAMPLING = 2  # Pillow does not antialias lines, so the image is drawn this much larger and reduced.


def draw_scene(scene: Scene) -> Image.Image:
    """Return an RGB image of `SIDE` by `SIDE + HEADER_HEIGHT` pixels."""
    image = Image.new("RGB", (SIDE * _SUPERSAMPLING, (SIDE + HEADER_HEIGHT) * _SUPERSAMPLING), COLOURS["background"])
    canvas, points = ImageDraw.Draw(image), _convert_to_pixels(scene.positions)
    if len(scene.markers) == 1:
        holder = scene.markers[0].holder
        _draw_circle(canvas, points[holder], scene.ranges[holder] * _INNER_SIDE, fill=COLOURS["range"])
        canvas.rectangle((0, 0, image.width, HEADER_HEIGHT * _SUPERSAMPLING), COLOURS["background"])
    (left, bottom), (right, top) = _convert_to_pixels(scene.viewport.area).tolist()
    padding = (MARGIN - 1) * _SUPERSAMPLING
    border = (left - padding, top - padding, right + padding - 1, bottom + padding - 1)
    canvas.rectangle(border, outline=COLOURS["border"], width=_SUPERSAMPLING)
    if len(scene.viewport.streets):
        image.paste(COLOURS["street"], mask=_draw_street_mask(scene.viewport, image.size))
    for line in points[scene.links].reshape(-1, 4).tolist():
        canvas.line(line, COLOURS["link"], _SUPERSAMPLING)
    for marker in scene.markers:
        _draw_trail(canvas, marker)
    for point in points:
        _draw_circle(canvas, point, 3 if len(points) <= 100 else 1.75, fill=COLOURS["node"])
    for marker in scene.markers:
        _draw_circle(canvas, points[marker.destination], 8, outline=COLOURS["destination"], width=5)
        _draw_circle(canvas, points[marker.holder], 5 if len(scene.markers) <= 20 else 3, fill=COLOURS["packet"])
    for text, y, size in ((scene.title, 5, 16), (scene.status, 27, 13)):
        canvas.text((4 * _SUPERSAMPLING, y * _SUPERSAMPLING), text, COLOURS["text"], _load_font(size * _SUPERSAMPLING))
    return image.reduce(_SUPERSAMPLING)


def _convert_to_pixels(positions: Array) -> Array:
    return _SUPERSAMPLING * (positions * (_INNER_SIDE, -_INNER_SIDE) + (MARGIN, HEADER_HEIGHT + MARGIN + _INNER_SIDE))


@functools.lru_cache(maxsize=2)
def _draw_street_mask(viewport: Viewport, size: tuple[int, int]) -> Image.Image:
    mask = Image.new("1", size)
    canvas = ImageDraw.Draw(mask)
    for line in _convert_to_pixels(viewport.streets).reshape(-1, 4).tolist():
        canvas.line(line, 1, _SUPERSAMPLING)
    return mask


def _draw_circle(canvas: ImageDraw.ImageDraw, centre: Array, radius: float, **style: Any) -> None:
    (x, y), radius = centre.tolist(), min(radius, 2 * SIDE) * _SUPERSAMPLING
    if not np.isnan(x):
        canvas.ellipse((x - radius, y - radius, x + radius, y + radius), **style)


def _draw_trail(canvas: ImageDraw.ImageDraw, marker: PacketMarker) -> None:
    trail = marker.trail[~np.isnan(marker.trail[:, 0])]
    if len(trail) < 2:  # Pillow refuses a line with fewer points.
        return
    points = _convert_to_pixels(trail[:, :2])
    canvas.line(points.ravel().tolist(), COLOURS["carried"], 3)
    for index in np.flatnonzero(np.diff(trail[:, 2])):
        canvas.line(points[index : index + 2].ravel().tolist(), COLOURS["packet"], 4)


@functools.cache
def _load_font(size: int) -> Any:
    return ImageFont.load_default(size)
