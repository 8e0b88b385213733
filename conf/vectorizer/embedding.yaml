_target_: textclf.features.embedding.Embedding
model: Xenova/all-MiniLM-L6-v2   # on the Hugging Face hub, or a folder
revision: null
file: onnx/model_quantized.onnx
max_tokens: 128
standardize: false
