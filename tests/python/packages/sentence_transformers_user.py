import json

from sentence_transformers import SentenceTransformer

sentences = ["How do I bake bread?", "Knead the dough and let it rise.", "Rain is due.", ""]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", backend="onnx")
vectors = model.encode(sentences, batch_size=3)
ranking = (vectors @ vectors[0]).argsort().tolist()
print(json.dumps({"exact": ranking, "close": vectors.flatten().tolist()}))
