_target_: textclf.features.embedding.Embedding
model: null         # on the Hugging Face hub, or a folder; by default chosen for the texts' language
revision: null
file: null          # by default model.safetensors, or else an ONNX file in a usual place
max_tokens: 512     # or the model's own limit, if that is lower
prefix: null        # by default the model's own
depth: null         # run only this many layers
inner_weight: 0.7   # of two inner layers beside the last; 0 gives the model's own vector
quantize: true
class_names: true
fields: joined      # or separate: each text column is read by itself
standardize: false
