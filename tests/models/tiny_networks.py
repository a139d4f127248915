"""ResNet's and GPT-2's architectures, small enough for the emulator."""

import numpy as np

from small_models import parse

VOCABULARY, HEADS, HEAD_SIZE, LAYERS = 203, 2, 64, 2
_WIDTH = HEADS * HEAD_SIZE


class _Weights(dict):
    def add(self, value):
        self[name := f"w{len(self)}"] = value
        return name

    def random(self, *shape, mean=0.0, deviation=0.1):
        values = np.random.default_rng(len(self)).normal(mean, deviation, shape)
        return self.add(values.astype(np.float32))

    def integers(self, *values):
        return self.add(np.array(values, np.int64))

    def number(self, value):
        return self.add(np.array(value, np.float32))


def resnet():
    """The stem, a bottleneck block that halves the picture, one that does not, and the head."""
    w = _Weights()

    def conv(x, channels, maps, size, stride=1):
        kernel = w.random(maps, channels, size, size, deviation=(channels * size * size) ** -0.5)
        settings = f"pads = {[size // 2] * 4}, strides = {[stride] * 2}"
        return f"Conv <{settings}> ({x}, {kernel}, {w.random(maps)})"

    def block(x, y, skip, channels, stride):
        return f"""
            {y}1 = {conv(x, channels, 8, 1)}    {y}2 = Relu({y}1)
            {y}3 = {conv(y + "2", 8, 8, 3, stride)}    {y}4 = Relu({y}3)
            {y}5 = {conv(y + "4", 8, 32, 1)}    {y}6 = Add({y}5, {skip})    {y} = Relu({y}6)"""

    text = f"""resnet (float[batch, 3, 30, 30] pixel_values) => (float[batch, 10] logits) {{
        stem = {conv("pixel_values", 3, 16, 7, 2)}
        active = Relu(stem)
        a = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (active)
        shortcut = {conv("a", 16, 32, 1, 2)}
        {block("a", "b", "shortcut", 16, 2)}
        {block("b", "c", "b", 32, 1)}
        pooled = GlobalAveragePool(c)
        flat = Flatten(pooled)
        logits = Gemm <transB = 1> (flat, {w.random(10, 32)}, {w.random(10)})
    }}"""
    return parse(text, **w)


def gpt():
    """With GPT-2's inputs and outputs."""
    w = _Weights()

    def norm(x):
        return f"LayerNormalization({x}, {w.random(_WIDTH, mean=1)}, {w.random(_WIDTH)})"

    def dense(y, x, rows, columns):
        matrix = w.random(rows, columns, deviation=rows**-0.5)
        return f"{y}_ = MatMul({x}, {matrix})    {y} = Add({y}_, {w.random(columns)})"

    def heads(y, x):
        split = f"{y}_ = Reshape({x}, {w.integers(0, 0, HEADS, HEAD_SIZE)})"
        return f"{split}    {y} = Transpose <perm = [0, 2, 1, 3]> ({y}_)"

    def layer(i):
        return f"""
            a{i} = {norm(f"x{i}")}
            {dense(f"qkv{i}", f"a{i}", _WIDTH, 3 * _WIDTH)}
            q{i}, k{i}, v{i} = Split <axis = 2, num_outputs = 3> (qkv{i})
            {" ".join(heads(f"{part}h{i}", f"{part}{i}") for part in "qkv")}
            "present.{i}.key" = Concat <axis = 2> ("past_key_values.{i}.key", kh{i})
            "present.{i}.value" = Concat <axis = 2> ("past_key_values.{i}.value", vh{i})
            turned{i} = Transpose <perm = [0, 1, 3, 2]> ("present.{i}.key")
            scores{i} = MatMul(qh{i}, turned{i})
            scaled{i} = Mul(scores{i}, {w.number(HEAD_SIZE**-0.5)})
            masked{i} = Add(scaled{i}, mask)
            shares{i} = Softmax(masked{i})
            mixed{i} = MatMul(shares{i}, "present.{i}.value")
            rows{i} = Transpose <perm = [0, 2, 1, 3]> (mixed{i})
            joined{i} = Reshape(rows{i}, {w.integers(0, 0, _WIDTH)})
            {dense(f"attended{i}", f"joined{i}", _WIDTH, _WIDTH)}
            y{i} = Add(x{i}, attended{i})
            b{i} = {norm(f"y{i}")}
            {dense(f"wide{i}", f"b{i}", _WIDTH, 2 * _WIDTH)}
            active{i} = Gelu <approximate = "tanh"> (wide{i})
            {dense(f"narrow{i}", f"active{i}", 2 * _WIDTH, _WIDTH)}
            x{i + 1} = Add(y{i}, narrow{i})"""

    def cache(name, length):
        return ", ".join(
            f'float[batch, {HEADS}, {length}, {HEAD_SIZE}] "{name}.{i}.{part}"'
            for i in range(LAYERS)
            for part in ("key", "value")
        )

    table = w.random(VOCABULARY, _WIDTH, deviation=0.02)
    text = f"""gpt (int64[batch, new] input_ids, int64[batch, all] attention_mask,
                    int64[batch, new] position_ids, {cache("past_key_values", "past")})
            => (float[batch, new, {VOCABULARY}] logits, {cache("present", "all")}) {{
        words = Gather({table}, input_ids)
        places = Gather({w.random(128, _WIDTH, deviation=0.02)}, position_ids)
        x0 = Add(words, places)
        counts = CumSum <exclusive = 1> (attention_mask, {w.add(np.array(1))})
        keys = Unsqueeze(counts, {w.integers(1, 2)})
        queries = Unsqueeze(position_ids, {w.integers(1, 3)})
        seen = LessOrEqual(keys, queries)
        mask = Where(seen, {w.number(0)}, {w.number(np.finfo(np.float32).min)})
        {"".join(map(layer, range(LAYERS)))}
        last = {norm(f"x{LAYERS}")}
        tied = Transpose({table})
        logits = MatMul(last, tied)
    }}"""
    return parse(text, **w)
