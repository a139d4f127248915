import json

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad


def vowels(rate):
    """Two seconds of a gliding voice with moving formants, between silences."""
    time = np.arange(4 * rate) / rate
    pitch = 130 + 25 * np.sin(4 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = (550 + 200 * np.sin(17 * time), 1500 + 500 * np.sin(11 * time), 2500)
    voice = sum(
        np.sin(k * phase)
        * sum(1 / (1 + ((k * pitch - formant) / 90) ** 2) for formant in formants)
        / k
        for k in range(1, 25)
    )
    loudness = np.sin(12 * time) ** 2 * (abs(time - 2) < 1)
    noise = np.random.default_rng(0).standard_normal(time.size)
    return torch.tensor(0.5 * voice * loudness + 0.001 * noise, dtype=torch.float32)


model = load_silero_vad(onnx=True)
spans, chances = [], []
for rate in (16000, 8000):
    sound = vowels(rate)
    spans += get_speech_timestamps(sound, model, sampling_rate=rate)
    chances += model.audio_forward(torch.stack([sound, sound.flip(0)]), rate).flatten().tolist()
print(json.dumps({"exact": spans, "close": chances}))
