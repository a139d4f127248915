"""Small models with variables, and what NumPy says that they give."""

import numpy as np

import om2
from small_models import parse

CACHE = "past.*=present.*"
_RANDOM = np.random.default_rng(5)


def floats(*shape, dtype=np.float32):
    return _RANDOM.standard_normal(shape).astype(dtype)


def assert_close(ours, theirs, tolerance=1e-5):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def counter():
    """Adds x to its state, and fails afterwards if `pick` is out of range."""
    return parse(
        """counter (float[n, 3] x, float[n, 3] sum, int64[1] pick)
            => (float[1, 3] y, float[n, 3] next) {
            next = Add(sum, x)
            y = Gather(next, pick)
        }"""
    )


def attention():
    """Four heads of queries on two of keys and values, which are a cache."""
    return parse(
        """attention (float[b, 4, s, 8] q, float[b, 2, s, 8] k, float[b, 2, s, 8] v, int64[1] pick,
                      float[b, 2, t, 8] "past.k", float[b, 2, t, 8] "past.v")
            => (float[1, 4, s, 8] y, float[b, 2, u, 8] "present.k", float[b, 2, u, 8] "present.v") {
            "present.k" = Concat<axis = 2>("past.k", k)
            "present.v" = Concat<axis = 2>("past.v", v)
            k5 = Unsqueeze("present.k", two)
            v5 = Unsqueeze("present.v", two)
            k6 = Expand(k5, twice)
            v6 = Expand(v5, twice)
            keys = Reshape(k6, heads)
            values = Reshape(v6, heads)
            turned = Transpose<perm = [0, 1, 3, 2]>(keys)
            scores = MatMul(q, turned)
            weights = Softmax(scores)
            mixed = MatMul(weights, values)
            y = Gather(mixed, pick)
        }""",
        two=np.array([2]),
        twice=np.array([1, 1, 2, 1, 1]),
        heads=np.array([0, 4, -1, 8]),
    )


def prefill():
    """Gives the cache of `attention`, and takes none."""
    return parse(
        """prefill (float[b, 2, s, 8] k, float[b, 2, s, 8] v)
            => (float[b, 2, s, 8] "present.k", float[b, 2, s, 8] "present.v") {
            "present.k" = Identity(k)
            "present.v" = Identity(v)
        }"""
    )


class Conversation:
    """Feeds `attention`, and keeps the cache that it should have."""

    def __init__(self, batch=1):
        self.cache = {name: floats(batch, 2, 0, 8) for name in "kv"}

    def copy(self):
        other = Conversation()
        other.cache = dict(self.cache)
        return other

    def truncate(self, length):
        self.cache = {name: value[:, :, :length] for name, value in self.cache.items()}

    def feeds(self, count=1, pick=0):
        batch = len(self.cache["k"])
        heads = {"q": 4, "k": 2, "v": 2}
        feeds = {name: floats(batch, heads[name], count, 8) for name in heads}
        return feeds | {"pick": np.array([pick])}

    def remember(self, feeds):
        self.cache = {name: np.concatenate([self.cache[name], feeds[name]], 2) for name in "kv"}

    def step(self, model, session, count=1):
        feeds = self.feeds(count)
        self.remember(feeds)
        keys, values = (self.cache[name].repeat(2, axis=1) for name in "kv")
        weights = np.exp(feeds["q"].astype(np.float64) @ keys.swapaxes(2, 3))
        expected = (weights / weights.sum(3, keepdims=True)) @ values
        assert_close(model.run(feeds, session=session)["y"], expected[:1], 1e-4)

    def assert_held_by(self, session):
        for name, value in self.cache.items():
            np.testing.assert_array_equal(session.get(f"past.{name}"), value)


def truncate_and_fork_at_random(model, count):
    choose = np.random.default_rng(0)
    branches = [(om2.Session(model), Conversation(2))]
    branches[0][1].step(model, branches[0][0])
    for action in choose.integers(5, size=count):
        session, conversation = branches[choose.integers(len(branches))]
        if action == 0:
            branches = [*branches[-4:], (session.fork(), conversation.copy())]
        elif action == 1:
            length = int(choose.integers(conversation.cache["k"].shape[2] + 1))
            session.truncate(length)
            conversation.truncate(length)
        else:
            conversation.step(model, session, int(action) - 1)
        for session, conversation in branches:
            conversation.assert_held_by(session)


def layer(w, *, transposed=False):
    kind = {"float32": "float", "float16": "float16"}[w.dtype.name]
    return parse(
        f"""layer ({kind}[n, k] x) => ({kind}[n, m] y) {{
            y = Gemm<transB = {int(transposed)}>(x, w)
        }}""",
        w=w,
    )


def trainer(rows, columns):
    """Has no output but its state."""
    shape = f"float[{rows}, {columns}]"
    return parse(
        f"trainer ({shape} w, {shape} step) => ({shape} better) {{ better = Add(w, step) }}"
    )
