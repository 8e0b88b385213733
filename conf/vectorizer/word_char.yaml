defaults: [tfidf, _self_]
_target_: textclf.features.vectorizers.WordChar
ngram_max: 2
char_min: 2
char_max: 5
min_df: 2
sublinear_tf: true
