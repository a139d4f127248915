import json

from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR

engine, texts, scores = RapidOCR(), [], []
for size, lines in [
    ((640, 240), ["Compile once, run often", "Invoice 2048-17"]),
    ((400, 150), ["Exit"]),
]:
    page = Image.new("RGB", size, "white")
    ImageDraw.Draw(page).text((30, 40), "\n\n".join(lines), "black", ImageFont.load_default(36))
    result = engine(page)
    texts += result.txts
    scores += map(float, result.scores)
print(json.dumps({"exact": texts, "close": scores}))
