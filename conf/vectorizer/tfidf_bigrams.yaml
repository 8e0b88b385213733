defaults: [tfidf, _self_]
ngram_max: 2
min_df: 2
sublinear_tf: true
