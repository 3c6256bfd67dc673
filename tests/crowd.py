"""A simulated crowd, and what a fallible detector would report of it."""

import numpy as np


def crowd(seed, seconds=12, rate=25, people=14, shake=0.0, boldness=0.0):
    """For each frame: its time, the true boxes by identity, and the detections' boxes and scores.

    People walk, turn and stop in perspective. The more of one that nearer people hide, the lower
    its score, the worse its box, and the likelier it is missed. Errors last for several frames.
    """
    random = np.random.default_rng(seed)
    feet = np.c_[random.uniform(-300, 1260, people), random.uniform(250, 530, people)]
    heading = np.where(feet[:, 0] < 480, 0, np.pi) + random.normal(0, 0.3, people)
    pace, height = random.uniform(0.4, 1.1, people), random.uniform(0.85, 1.15, people)
    is_walking, error, camera = np.ones(people, bool), np.zeros((people, 6)), np.zeros(2)
    for frame in range(seconds * rate):
        tall = height * (feet[:, 1] - 100) * 0.55
        heading += random.normal(0, 0.35 / rate**0.5, people)
        is_walking ^= random.random(people) < np.where(is_walking, 0.05, 0.4) / rate
        step = is_walking * pace * tall / rate
        feet += np.c_[np.cos(heading) * step, np.sin(heading) * step * 0.25]
        feet[:, 1] = feet[:, 1].clip(220, 540)
        camera = 0.9 * camera + random.normal(0, shake, 2)
        half = tall * (0.19 + 0.03 * is_walking * np.sin(frame / rate * 11 + np.arange(people)))
        x, y = (feet + camera).T
        truth = np.c_[x - half, y - tall, x + half, y]
        low, high = truth[:, None, :2], truth[:, None, 2:]
        shared = (np.minimum(high, truth[:, 2:]) - np.maximum(low, truth[:, :2])).clip(0).prod(2)
        hidden = (shared * (y > y[:, None])).sum(1).clip(0, 2 * half * tall) / (2 * half * tall)

        error = 0.7 * error + 0.71 * random.normal(size=error.shape)
        spread = (0.035 + 0.07 * hidden) * tall
        boxes = truth + error[:, :4] * spread[:, None]
        # A box on somebody half hidden often takes in the one in front as well.
        front = truth[(shared * (y > y[:, None])).argmax(1)]
        both = np.c_[np.minimum(boxes, front)[:, :2], np.maximum(boxes, front)[:, 2:]]
        boxes = np.where(((hidden > 0.3) & (error[:, 5] > 0.6))[:, None], both, boxes)
        scores = 1 / (1 + np.exp(5.5 * hidden - 2.5 - error[:, 4]))
        is_in_view = (x > 0) & (x < 960)
        is_found = is_in_view & (scores > 0.25) & (random.random(people) > 0.03)
        # False alarms are mostly a part of somebody.
        is_doubled = is_found & (random.random(people) < 0.03)
        doubles = (truth + random.normal(0, 0.15, (people, 4)) * tall[:, None])[is_doubled]
        reported = np.r_[scores[is_found], random.uniform(0.25, 0.7, len(doubles))]
        yield (
            frame / rate,
            dict(zip(np.flatnonzero(is_in_view).tolist(), truth[is_in_view], strict=True)),
            np.r_[boxes[is_found], doubles],
            1 - (1 - reported) ** (1 + boldness),
        )
