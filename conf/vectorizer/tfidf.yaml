_target_: textclf.features.vectorizers.Ngrams
weighting: tfidf
tokenizer: ${oc.select:dataset.tokenizer,unicode}
ngram_min: 1
ngram_max: 1
stop_words: null   # english, or a list
min_df: 1          # a whole number counts texts; a fraction is a share of them
max_df: 1.0
max_features: null
sublinear_tf: false
class_names: false # a class with few rows also learns from its name
fields: joined     # or separate: each text column is read by itself
standardize: false
