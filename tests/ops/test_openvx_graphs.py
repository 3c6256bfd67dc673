"""The vision functions in graphs: verify, real frames, places and valid regions."""

import numpy as np
import pytest
from support import (
    load,
    photo,
    pipeline,
    write_image,
    write_video,
    yolox_model,
)

import vxpipe as vx

GREY = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("op: gaussian3x3, in: frame", "{op: color_convert, in: ..., to: u8}"),
        ("op: box3x3, in: slopes.output_x", "{op: convert_depth, in: ..., to: u8}"),
        ("op: magnitude, in: [grey, grey]", "an image in s16"),
        ("op: add, in: [grey, half]", "64x32 in in1 and 32x16 in in2"),
        ("op: add, in: [grey, slopes.output_x], to: u8", "as an input is s16"),
        ("op: max, in: [grey, slopes.output_x]", "one format"),
        ("op: convolve, in: [grey, two_by_three]", "odd sides"),
        ("op: hough_lines_p, in: grey, rho: 500", "within the size"),
        ("op: convolve, in: [grey, [[1, 2, 1]]]", "op: constant"),
        ("op: warp_affine, in: [grey, two_by_three]", "inverted and transposed"),
        ("op: remap, in: [grey, two_by_three]", "[height, width, 2]"),
        ("op: table_lookup, in: [grey, two_by_three]", "a list of levels"),
        ("op: threshold, in: grey, value: 3, lower: 2", "some of each"),
        ("op: channel_extract, in: frame, channel: u", "to: yuv4"),
        ("op: channel_combine, in: [grey, grey, grey], to: nv12", "32x16 for nv12"),
        ("op: match_template, in: [half, grey]", "a template that fits"),
        ("op: laplacian_reconstruct, in: [levels, half]", "in s16"),
        ("op: optical_flow_pyr_lk, in: [grey, levels, two_by_three]", "expected pyramid"),
        ("op: tensor_add, in: [two_by_three, two_by_three]", "give a constant a `dtype`"),
        ("op: select, in: [fractions, grey, grey]", "a single value"),
        ("op: array_item, in: levels, index: 4", "one of 4 items"),
        ("op: not, in: grey, each: levels", "name it under `in` too"),
        ("op: magnitude, in: [levels, levels], each: levels", "an image in s16"),
        ("op: delay, in: wrong", "a delay that has an `initial`"),
        ("op: delay, in: half, initial: grey", "like its `initial`, which is image u8 64x32"),
        ("op: delay, in: grey, initial: 0", "like its `initial`"),
        ("op: delay, in: grey, initial: gray", "did you mean 'grey'"),
        ("op: delay, initial: grey", "nothing feeds"),
        ("op: delay, in: grey, initial: grey, every: 2", "takes no `every`"),
    ],
)
def test_mistakes_are_found_before_the_first_frame(keys, message):
    write_image("a.png")
    with pytest.raises(vx.GraphError) as raised:
        load(f"""
            inputs: {{frame: a.png}}
            nodes:
              wrong: {{{keys}}}
              grey: {{op: color_convert, in: frame, to: u8}}
              half: {{op: half_scale_gaussian, in: grey}}
              slopes: {{op: sobel3x3, in: grey}}
              levels: {{op: gaussian_pyramid, in: grey}}
              two_by_three: {{op: constant, value: [[1, 0, 0], [0, 1, 0]]}}
              fractions: {{op: constant, value: [[0.5, 0, 0.5]]}}
            outputs: {{grey: null}}
        """).run()
    (problem,) = raised.value.problems
    assert (problem.location.line, message in str(problem)) == (3, True), problem


@pytest.mark.parametrize("space", ["ITU601", "ITU709"])
@pytest.mark.parametrize("full", [False, True])
def test_a_videos_tags_win(space, full):
    colours = np.uint8([[0, 0, 0], [255, 255, 255], [200, 30, 30]])
    video = write_video(
        "a.mp4", [colours.repeat(16, axis=0)[None].repeat(16, axis=0)], space=space, full=full
    )
    for to, expected in {"rgb": colours, "u8": [0, 255, 81 if space == "ITU601" else 66]}.items():
        (result,) = pipeline(lambda frame, to=to: vx.ops.color_convert(frame, to=to)).stream(video)
        np.testing.assert_allclose(result["out"].numpy()[8, 8::16], expected, atol=3)


def lens():
    offsets = np.dstack(np.indices((150, 200))[::-1]) - [99.5, 74.5]
    return (
        offsets * (1.1 + 8e-6 * np.square(offsets).sum(axis=2, keepdims=True)) + [120, 90]
    ).astype(np.float32)


WARPS = {
    "scale_image": lambda image: vx.ops.scale_image(image, size=[333, 200]),
    "rotate": lambda image: vx.ops.rotate(vx.ops.rotate(image, degrees=180)),
    "turn": lambda image: vx.ops.rotate(image, degrees=90),
    "affine": lambda image: vx.ops.warp_affine(image, [[0.8, 0.3], [-0.3, 0.8], [60, -10]]),
    "perspective": lambda image: vx.ops.warp_perspective(
        image, [[1, 0.1, 1e-3], [0, 1, 5e-4], [5, 2, 1]]
    ),
    "remap": lambda image: vx.ops.flip(vx.ops.remap(vx.ops.pad(image, left=9), lens())),
    "pyramid": lambda image: vx.ops.array_item(
        vx.ops.gaussian_pyramid(vx.ops.color_convert(image, to="u8")), index=2
    ),
}


@pytest.mark.parametrize("warp", WARPS)
def test_results_behind_a_warp_are_in_source_pixels(warp):
    distances = np.indices((180, 240))[::-1] + 0.5 - np.reshape([170.3, 60.8], (2, 1, 1))
    spot = (255 * np.exp(-np.square(distances).sum(axis=0) / 72)).astype(np.uint8)
    graph = vx.Graph()
    warped = vx.ops.color_convert(WARPS[warp](graph.input("frame")), to="u8")
    graph.output("warped", warped)
    graph.output("blobs", vx.ops.connected_components(vx.ops.threshold(warped, value=60)))
    graph.output(
        "restored",
        vx.ops.tensor_to_image(vx.ops.image_to_tensor(warped, order="gray"), restore=True),
    )
    result = vx.compile(graph)(vx.Image.from_numpy(spot).convert("nv12"))
    weights, geometry = result["warped"].numpy().astype(float), result["warped"].geometry
    centre = (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum() + 0.5
    np.testing.assert_allclose(geometry.to_source(centre), [170.3, 60.8], atol=0.3)
    np.testing.assert_allclose(geometry.from_source(geometry.to_source(centre)), centre, atol=1e-3)
    np.testing.assert_allclose(
        result["blobs"].boxes.reshape(2, 2).mean(axis=0), [170.3, 60.8], atol=2
    )
    assert np.abs(result["restored"].numpy() - spot.astype(int)).max() < (
        70 if warp == "pyramid" else 15
    )


def test_a_detector_behind_a_warp():
    model = yolox_model(objects=[((20, 10, 10, 8), 0, 0.9)])
    shifted = vx.ops.warp_affine(photo(), [[2, 0], [0, 2], [100.5, 50.5]], size=64)
    assert vx.ops.detect(shifted, model=model).boxes.tolist() == [[130, 62, 150, 78]]


def test_valid_regions():
    image = vx.Image.from_numpy(GREY, valid_region=(10, 0, 60, 40))
    blurred = vx.ops.gaussian3x3(image)
    assert blurred.valid_region == (11, 1, 59, 39)
    assert vx.ops.gaussian3x3(image, border="replicate").valid_region == (10, 0, 60, 40)
    assert vx.ops.add(image, vx.ops.convolve(GREY, [[1, 1, 1, 1, 1]])).valid_region == (
        10,
        0,
        58,
        40,
    )
    assert vx.ops.scale_image(blurred, size=[30, 20]).valid_region == (6, 1, 29, 19)
    assert vx.ops.flip(vx.ops.color_convert(blurred, to="rgb")).valid_region == (1, 1, 49, 39)
    assert vx.ops.crop(blurred, region=[5, 5, 30, 40]).valid_region == (6, 0, 25, 34)
    assert vx.ops.warp_affine(blurred, np.eye(3, 2)).valid_region == (0, 0, 60, 40)
    inside = blurred.numpy()[1:39, 11:59]
    assert vx.ops.histogram(blurred).numpy().sum() == inside.size
    assert vx.ops.mean_std_dev(blurred).mean == pytest.approx(inside.mean())
    x, y = vx.ops.min_max_loc(blurred).max_loc.numpy()[0]
    assert blurred.numpy()[y, x] == inside.max()
    assert vx.ops.fast_corners(image).numpy()[:, 0].min() == 13
    with pytest.raises(vx.Error, match="border: replicate"):
        vx.ops.mean_std_dev(vx.ops.box3x3(GREY[:2, :2]))


def test_a_region_of_interest_is_a_view():
    image = vx.Image.from_numpy(GREY.copy())
    part = image.roi((10, 20, 30, 40))
    with part.map("write") as view:
        view[...] = 7
    assert (image.numpy()[20:, 10:30] == 7).all()
    assert vx.ops.dilate3x3(part).numpy().max() == 7
    assert part.geometry.to_source([0, 0]).tolist() == [10, 20]
    with pytest.raises(vx.MapError, match="whole chroma samples"):
        image.convert("nv12").roi((1, 0, 9, 8))


def test_constants_from_yaml_and_files_survive_to_yaml():
    np.save("table.npy", np.arange(256, dtype=np.uint8)[::-1])
    pipe = load("""
        inputs: {frame: null}
        nodes:
          table: {op: constant, file: table.npy}
          inverted: {op: table_lookup, in: [frame, table]}
          back: {op: not, in: inverted}
          both: {op: and, in: {in1: back, in2: frame}}
          half: {op: constant, value: [128], dtype: q78}
          quarter: {op: tensor_multiply, in: [half, half]}
          counts: {op: histogram, in: both, num_bins: 2}
        outputs: {both: null, quarter: null, counts.distribution: null}
    """)
    result = load(vx.to_yaml(pipe.graph))(GREY)
    np.testing.assert_array_equal(result["both"], GREY)
    assert result.to_dict()["quarter"] == [64]
    assert result.to_dict()["counts.distribution"] == [(GREY < 128).sum(), (GREY >= 128).sum()]


@pytest.mark.parametrize(
    "framing",
    [
        "crop, region: [2, 2, 20, 20]",
        "crop, region: [3, 2, 20, 20]",
        "flip",
        "rotate",
        "pad, left: 3",
        "resize, factor: 2",
    ],
)
def test_verify_knows_a_video_frame_is_still_colour_after_framing(framing):
    write_video("a.mp4", 1)
    nodes = f"part: {{in: frame, op: {framing}}}, blur: {{op: box3x3, in: part}}"
    with pytest.raises(vx.GraphError, match="to: u8"):
        load(f"inputs: {{frame: a.mp4}}\nnodes: {{{nodes}}}\noutputs: blur").run()


def test_a_fixed_image_is_an_operand_on_either_side_and_is_not_shared():
    frame, mask = np.zeros((200, 200), np.uint8), np.full((50, 50), 255, np.uint8)
    frame[100:140, 100:140] = 255
    for fixed in (vx.ops.uniform_image(size=50, value=255), mask):
        pipe = pipeline(
            lambda f, fixed=fixed: vx.ops.connected_components(
                vx.ops.and_(fixed, vx.ops.scale_image(f, size=50))
            )
        )
        np.asarray(fixed)[...] = 0
        assert pipe(frame)["out"].boxes.tolist() == [[100, 100, 140, 140]]


def test_a_uniform_column_is_read_rightly():
    pipe = pipeline(lambda frame: vx.ops.add(frame, vx.ops.uniform_image(frame, value=9)))
    assert (pipe(np.zeros((6, 1), np.uint8))["out"].numpy() == 9).all()


def test_grey_is_tagged_full_and_locations_are_written_in_source_pixels():
    frame = vx.Image.from_numpy(GREY // 2).convert("iyuv", color_range="limited")
    grey, flat = vx.ops.color_convert(frame, to="u8"), np.full((20, 30), 128, np.uint8)
    again = vx.ops.channel_combine(grey, flat, flat, to="iyuv").numpy("rgb")[..., 0]
    np.testing.assert_allclose(again, GREY // 2, atol=1)
    scores = vx.ops.match_template(vx.ops.crop(GREY, region=[20, 10, 60, 40]), GREY[20:25, 30:37])
    assert vx.ops.min_max_loc(scores).min_loc.to_list() == [[33, 22]]
