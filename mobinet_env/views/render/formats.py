"""Writing a replay: an animated GIF, or a page that needs nothing but a browser."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image, ImageColor

from mobinet_env.compiled.arrays import Array
from mobinet_env.files import check_output, write_output
from mobinet_env.views.render.picture import HEADER_HEIGHT, SIDE, draw_scene
from mobinet_env.views.render.replay import Replay
from mobinet_env.views.render.scene import COLOURS

MAX_GIF_FRAMES = 150
_FRAME_MS, _LAST_FRAME_MS = 80, 2500
_PAGE_RESOLUTION = 2000  # A page stores coordinates as integers from 0 to this.


def write_gif(replay: Replay, path: str | Path, *, overwrite: bool = False) -> None:
    """Write `replay` as an animation. Without `overwrite`, an existing file that MobiNet did not write is kept."""
    check_output(path, overwrite=overwrite)
    frame_count, images = len(replay.ages), []
    for frame in [*range(0, frame_count - 1, -(-frame_count // MAX_GIF_FRAMES)), frame_count - 1]:
        images.append(Image.new("RGB", (SIDE * len(replay.tracks), SIDE + HEADER_HEIGHT)))
        for column, track in enumerate(replay.tracks):
            images[-1].paste(draw_scene(replay.build_scene(track, frame)), (column * SIDE, 0))
    # With one palette, only the pixels that change are stored. It has each colour and two tints, for antialiased edges.
    colours, palette = np.array([ImageColor.getrgb(colour) for colour in COLOURS.values()]), Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([255 - (255 - colours) * thirds // 3 for thirds in (3, 2, 1)]).ravel().tolist())
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
    with write_output(path, overwrite=overwrite) as temporary_path:
        first.save(temporary_path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def write_html(replay: Replay, path: str | Path, *, overwrite: bool = False) -> None:
    """Write `replay` as a page. Without `overwrite`, an existing file that MobiNet did not write is kept."""
    tracks = []
    for track in replay.tracks:
        trail = np.array(track.trail).reshape(-1, 3)
        encoded = {
            "links": [pairs.ravel().tolist() for pairs in track.links],
            "trail": _encode_points(trail[:, :2]),
            "trail_holders": trail[:, 2].astype(int).tolist(),
            "end_positions": _encode_points(track.end_positions),
        }
        tracks.append(vars(track) | encoded)
    data = {
        "resolution": _PAGE_RESOLUTION,
        "area": _encode_points(replay.viewport.area),
        "streets": _encode_points(replay.viewport.streets.clip(0, 1)),
        "ages": replay.ages,
        "positions": list(map(_encode_points, replay.positions)),
        "ranges": replay.ranges.round(5).tolist(),
        "destination": replay.destination,
        "tracks": tracks,
    }
    environment = jinja2.Environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.from_string(files(__package__).joinpath("replay.html").read_text(encoding="utf-8"))
    with write_output(path, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(template.render(replay=replay, data=data, colours=COLOURS), encoding="utf-8")


def _encode_points(points: Array) -> list[int]:
    """Return a flat list of integer x and y, with -1 for NaN."""
    return np.nan_to_num(points * _PAGE_RESOLUTION, nan=-1).round().astype(int).ravel().tolist()


WRITERS: dict[str, Callable[..., None]] = {".gif": write_gif, ".html": write_html}
